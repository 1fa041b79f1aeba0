"""One step of the defences: a directory's report goes in, and what they decide comes out."""

from dataclasses import dataclass, field

from condor_io_hook.defences.attributes import DEFENCES
from condor_io_hook.defences.costs import Costs, Facts
from condor_io_hook.defences.decisions import Defences, Evidence
from condor_io_hook.defences.log_lines import eviction_reason, topics
from condor_io_hook.defences.outcome import Outcome
from condor_io_hook.defences.urgency import Urgency
from condor_io_hook.node.health.states import Condition
from condor_io_hook.node.report import Decided, DirectoryReport
from condor_io_hook.node.sample import Sample
from condor_io_hook.node.watched import Watched


@dataclass
class Protection:
    """All that the defences remember of one directory."""

    defences: Defences = field(default_factory=Defences)
    costs: Costs = field(default_factory=Costs)
    urgency: Urgency = field(default_factory=Urgency)

    def step(self, sample: Sample, report: DirectoryReport, watched: Watched) -> Decided:
        defences, settings, storage = self.defences, report.settings, report.storage
        claims = sample.claims_on(storage)
        evidence = Evidence(
            interval=report.interval,
            jobs=watched.jobs,
            verdict=watched.verdict,
            condition=Condition(report.state, report.throttled),
            claims=claims,
            is_informed=sample.knows_claims(settings.claims_stale_after_s),
        )
        decisions = defences.decide(sample, evidence, settings)
        would_throttle, chosen = defences.would_throttle(sample, settings), defences.eviction.chosen
        facts = Facts(
            interval=report.interval,
            overloaded_s=report.overloaded_s,
            decisions=decisions,
            claims=claims,
            cores=sum(sample.cpus[slot_id] for slot_id in sample.slots_on(storage, sample.cpus)),
            heavy=defences.running.heavy_slots(sample.clock),
            held=report.held,
            would_throttle=would_throttle,
            victim=chosen,
        )
        cost = self.costs.add(facts, report.time or 0, settings)
        outcome = Outcome(report, decisions, would_throttle, cost)
        evictions = {chosen.slot: eviction_reason(chosen)} if chosen and settings.evict else {}
        self.urgency.follow(outcome, list(evictions))
        news = topics(sample, outcome)
        return Decided(outcome, DEFENCES, news, evictions, decisions.victim, self.urgency.count)
