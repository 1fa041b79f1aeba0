"""Which jobs are heavy, which are light, and which are still untried.

What counts is the load that a job adds over its life. A burst, such as unpacking, passes. A job
that has been heavy for long keeps its place through a pause. The kernel shows all this by itself:
the startd only adds whose each job is, and the jobs that have no cgroup.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.measure.averages import kept
from condor_io_hook.measure.job_counters import NOTHING, add
from condor_io_hook.measure.jobs import JobLoad, JobLoads
from condor_io_hook.measure.rates import uncopied
from condor_io_hook.measure.storage import Interval
from condor_io_hook.sample import Claim
from condor_io_hook.verdict.users import TAGGED, Users, group_of

UNTRIED, LIGHT, HEAVY = "untried", "light", "heavy"
UNMEASURED = "unmeasured"  # it says nothing of its user, and takes no other job's place

STAYING_MARGIN = 0.5
SUSPECT_TRIALS = 2  # a job that is expected to be heavy takes so many trials to prove light
TRANSFER_S = 600  # how long a job without a cgroup is taken to be fetching its input
BURST_ALONE_S, BURST_S = 60, 150  # a burst is over sooner: on a disk of its own, and on this one
BURST_MEMORY_S = 300
# How long a job must be quiet to count as light again: after a burst; when it goes on with other
# work; and when it has stopped altogether, where it is as long as it was heavy, within bounds.
AFTER_BURST_S, AFTER_PHASE_S, AFTER_STOP_S = 30, 120, (300, 3600)
SETTLE_S = 20  # before the load of a job that has turned heavy is believed
NOBODY = Claim()


@dataclass
class Judged:
    started: int  # the job's JobStart; 0 until the startd has told
    kind: str
    since: float  # when it was first seen
    group: str = ""  # see users.py
    measured: bool = False  # whether it has had a cgroup
    in_flight: float = 0.0  # its requests on the disks; of a heavy job that pauses, as they were
    heavy_s: float = 0.0
    alone_s: float = 0.0  # what that would have taken on a disk of its own
    quiet_s: float = 0.0
    began_heavy: bool = False  # in the seconds before its first sample
    told: str = ""  # the kind as which it has entered the belief about its user
    extra: bool = False  # admission tried it although the node was full
    in_container: bool = False  # so that the jobs' parent cgroup does not count it
    transfer_s: float = 0.0  # of the disk's time, for its input

    @property
    def takes_a_place(self) -> bool:
        return self.kind in (UNTRIED, HEAVY)

    @property
    def is_lasting(self) -> bool:
        return self.alone_s >= BURST_ALONE_S or self.heavy_s >= BURST_S


class Scene(NamedTuple):
    """All that a job is judged by."""

    interval: Interval
    loads: JobLoads
    claims: dict[str, Claim]
    claims_until: Optional[int]  # None while the startd's word is stale
    time: Optional[int]
    cpus: dict[str, float]  # used in this interval, by those jobs of which that is known
    heavy_iops: float  # the least weighted IOPS of a heavy job
    queue_per_iops: float
    slowdown: float
    throttled: bool
    trial_s: float
    unmeasured: Collection[str] = ()
    transferring: Collection[str] = ()
    transfers_busy: float = 0.0  # the part of the disk's time that those slots take together
    limited: Collection[str] = ()  # for being heavy. One that awaits its turn only looks quiet.


@dataclass
class JobKinds:
    jobs: dict[str, Judged] = field(default_factory=dict)
    users: Users = field(default_factory=Users)

    def judge(self, scene: Scene) -> None:
        interval, loads, claims = scene[:3]
        clock, until = interval.clock, scene.claims_until
        old, self.jobs, ended = self.jobs, {}, []
        for slot in (
            claims if claims.keys() >= loads.by_slot.keys() else {**claims, **loads.by_slot}
        ):
            job, claim = old.pop(slot, None), claims.get(slot, NOBODY)
            if (
                job and job.kind == LIGHT and not job.in_flight and job.started == claim.started
                and interval.jobs.get(slot) is NOTHING and slot not in interval.new_jobs
            ):  # fmt: skip
                self.jobs[slot] = job  # as most jobs are
                continue
            load = loads.of(slot, claim)
            if job and _is_another(job, claim, load, slot in interval.new_jobs):
                ended.append(job)
                job = None
            left_over = load and claim is NOBODY and until and (load.first_seen or 0) <= until
            left_over = left_over and not any(interval.jobs.get(slot) or ())
            if left_over or (not load and not until and interval.source == "cgroup"):
                ended += [job] if job else []
                continue
            job = self.jobs[slot] = job or Judged(0, UNTRIED, clock)
            job.started, job.group = claim.started or job.started, group_of(claim) or job.group
            job.in_container = claim.in_container or job.in_container
            if job.kind == UNTRIED and slot in scene.transferring:
                job.transfer_s += (
                    interval.elapsed_s * scene.transfers_busy / len(scene.transferring)
                )
            if load and load.seen_s:
                job.measured, job.kind = True, UNTRIED if job.kind == UNMEASURED else job.kind
                self._follow(job, slot, load, scene)
            elif job.kind == UNTRIED and not claim.tagged and _stays_unseen(job, slot, scene):
                job.kind = UNMEASURED
        self._ended([*ended, *old.values()], scene)
        self.users.pass_time({job.group for job in self.jobs.values()}, interval.elapsed_s, clock)

    def _follow(self, job: Judged, slot: str, load: JobLoad, scene: Scene) -> None:
        elapsed_s, claim = scene.interval.elapsed_s, scene.claims.get(slot, NOBODY)
        if not load.known:
            return
        iops = scene.interval.rate_of(slot).weighted
        in_flight = iops * scene.queue_per_iops
        if load.partial:
            age_s = min(elapsed_s, (scene.time or 0) - job.started) if job.started else elapsed_s
            job.began_heavy = iops * elapsed_s / max(age_s, 2) >= scene.heavy_iops
            job.in_flight = in_flight
            return
        bar = scene.heavy_iops * (STAYING_MARGIN if job.kind == HEAVY else 1)
        steady = iops if job.kind == HEAVY else min(iops, load.weighted_iops)
        if steady >= bar or (slot in scene.limited and job.kind != LIGHT):
            job.kind, job.quiet_s, job.heavy_s = HEAVY, 0.0, job.heavy_s + elapsed_s
            job.alone_s += elapsed_s * (
                1 if scene.throttled else min(1, in_flight) / scene.slowdown
            )
            least = 1.0 if scene.throttled or job.heavy_s < SETTLE_S else 0.0
            job.in_flight = max(least, in_flight, job.in_flight * kept(elapsed_s, SETTLE_S))
            if job.is_lasting:
                self._tell(job, HEAVY, scene.interval.clock)
        elif job.kind == HEAVY:
            job.quiet_s = 0.0 if claim.suspended or claim.leaving else job.quiet_s + elapsed_s
            if job.quiet_s >= _pause_s(job, bool(iops) or scene.cpus.get(slot, 0) >= 0.2):
                job.kind, job.in_flight, job.began_heavy = LIGHT, in_flight, False
                self._tell(job, LIGHT, scene.interval.clock)
                if job.group and not job.is_lasting:
                    self.users.belief(job.group, False, scene.interval.clock).add_burst(job.alone_s)
        else:
            job.began_heavy, left = False, kept(elapsed_s, BURST_MEMORY_S)
            job.in_flight = round(in_flight + (job.in_flight - in_flight) * kept(elapsed_s, 30), 3)
            job.heavy_s, job.alone_s = job.heavy_s * left, job.alone_s * left
            if not claim.suspended and (
                job.kind == LIGHT or load.age_s >= self._trial_s(job, scene)
            ):
                job.kind = LIGHT
                self._tell(job, LIGHT, scene.interval.clock)

    def _trial_s(self, job: Judged, scene: Scene) -> float:
        belief = self.users.beliefs.get(job.group)
        chance = belief.chance(0) if belief else float(job.group.startswith(TAGGED))
        onset_s = 1.2 * belief.onset_s if belief and chance else 0.0
        return max(onset_s, scene.trial_s * (SUSPECT_TRIALS if chance > 0.5 else 1))

    def _tell(self, job: Judged, kind: str, clock: float) -> None:
        """A job counts once for its user, and once more if it was light and proves heavy."""
        if job.group and job.told not in (kind, HEAVY):
            belief = self.users.belief(job.group, kind == HEAVY, clock)
            if kind == LIGHT:
                belief.add_light(job.since, job.transfer_s)
            else:
                onset_s = max(0.0, clock - job.since - job.heavy_s - job.quiet_s)
                belief.add_heavy(job.since, onset_s, was_light=job.told == LIGHT)
            job.told = kind

    def _ended(self, jobs: list[Judged], scene: Scene) -> None:
        """A job that was too short for a trial is judged by what the jobs' parent has counted."""
        if not jobs:
            return
        interval = scene.interval
        seen = add(
            [growth for growth in interval.jobs.values() if growth and growth is not NOTHING]
        )
        unseen = uncopied(interval.total or NOTHING, 1).weighted
        unseen -= uncopied(seen, interval.storage.counted_copies, interval.elapsed_s or 1).weighted
        for job in jobs:
            if job.kind == UNTRIED:
                heavy = job.began_heavy or unseen / len(jobs) >= scene.heavy_iops
                if job.measured or (
                    not _came_late(job, scene) and (heavy or _in_parent(job, interval))
                ):
                    self._tell(job, HEAVY if heavy else LIGHT, interval.clock)
            elif job.kind == HEAVY and job.heavy_s >= (interval.clock - job.since) / 4:
                self._tell(job, HEAVY, interval.clock)
            elif job.told == LIGHT and job.group in self.users.beliefs:
                self.users.beliefs[job.group].lately += 1

    def heavy_slots(self) -> list[str]:
        """Return the jobs that are heavy now, without those that only keep their places."""
        return [
            s for s, job in self.jobs.items() if job.kind == HEAVY and job.quiet_s < AFTER_BURST_S
        ]

    def chances(self) -> dict[str, float]:
        """Return for each known group how likely its next job is to be heavy, the latest first."""
        undecided = Counter(
            job.group for job in self.jobs.values() if job.kind == HEAVY and job.told != HEAVY
        )
        chances = dict.fromkeys(filter(None, undecided), 1.0)
        chances.update((g, belief.chance(undecided[g])) for g, belief in self.users.beliefs.items())
        return chances


def _is_another(job: Judged, claim: Claim, load: Optional[JobLoad], new_cgroup: bool) -> bool:
    if load and job.measured:
        return new_cgroup
    return bool(job.started and claim.started and job.started != claim.started)


def _stays_unseen(job: Judged, slot: str, scene: Scene) -> bool:
    return slot in scene.unmeasured or scene.interval.clock - job.since >= TRANSFER_S


def _in_parent(job: Judged, interval: Interval) -> bool:
    return bool(interval.total) and interval.source == "cgroup" and not job.in_container


def _came_late(job: Judged, scene: Scene) -> bool:
    """The startd can list a job after its cgroup has gone. We have judged that one by then."""
    first_seen = (scene.time or 0) - (scene.interval.clock - job.since)
    return not job.transfer_s and first_seen - job.started > 2 * scene.interval.elapsed_s


def _pause_s(job: Judged, at_work: bool) -> float:
    if not job.is_lasting:
        return AFTER_BURST_S
    return AFTER_PHASE_S if at_work else min(max(job.heavy_s, AFTER_STOP_S[0]), AFTER_STOP_S[1])
