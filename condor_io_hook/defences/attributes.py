"""The attributes of the defences. They are published only while one is on, or watches."""

from __future__ import annotations

from collections.abc import Callable

from condor_io_hook.defences import the_sum
from condor_io_hook.defences.outcome import Outcome
from condor_io_hook.defences.refusal import refusal
from condor_io_hook.node.attribute import Attribute, Expression, Value, rare, single

_node: Callable[[str, str, Callable[[Outcome], Value], str], Attribute] = single
_rare: Callable[[str, str, Callable[[Outcome], Value], str], Attribute] = rare

# fmt: off
DEFENCES = (
    _node("ExecuteIOEnforcing", "list", lambda o: o.report.settings.enforcing,
          'The defences that are on: "admit", "evict", "hold", "drain". The values below also say '
          'what the others would do.'),
    _rare("ExecuteIOPausedUntil", "integer Unix time", lambda o: o.report.paused_until,
          "When the pause ends, during which every defence only watches."),
    _node("ExecuteIORefusal", "string", refusal, "Whose jobs the node holds back now, why, and "
          'until when, in one sentence; "" if it holds back none.'),
    _node("ExecuteIOExempt", "expression", lambda o: Expression(o.report.settings.exempt),
          "IO_HOOK_EXEMPT, once it is known to parse."),
    _node("ExecuteIOExemptJobs", "integer jobs", lambda o: o.decisions.exempt_jobs,
          "Running jobs for which it is true."),
    _node("ExecuteIORoom", "real %", the_sum.room_percent,
          "The part of the disk's budget that is free. Below 0 when it is overdrawn."),
    _rare("ExecuteIOSum", "record", the_sum.record, "With admission on, the terms that our policy "
          "adds up. The counts and lists below are views of them."),
    _node("ExecuteIOJobCeiling", "integer jobs", lambda o: o.decisions.heavy.limit,
          "How many heavy jobs the node should hold now."),
    _node("ExecuteIOHeavyJobs", "integer jobs", lambda o: o.decisions.heavy.used,
          "How many it has, with those that are expected to be heavy and have not proved light."),
    _node("ExecuteIOStartLimit", "integer jobs", lambda o: o.decisions.untried.limit,
          "How many untried jobs may be starting at once."),
    _node("ExecuteIOUntriedJobs", "integer jobs", lambda o: o.decisions.untried.used,
          "How many are."),
    _node("ExecuteIOFirstWave", "integer jobs", lambda o: o.decisions.first_wave.limit,
          "The same limit for users that are in none of the lists below."),
    _node("ExecuteIOFirstWaveJobs", "integer jobs", lambda o: o.decisions.first_wave.used,
          "Untried jobs of such users."),
    _node("ExecuteIOCountedUntil", "integer Unix time", lambda o: o.decisions.counted_until,
          "Jobs that started later are in none of these counts."),
    _node("ExecuteIOHeavyUsers", "list", lambda o: o.decisions.users.heavy,
          "Users of the last ten minutes who have had heavy jobs here. Their next job is expected "
          "to be heavy, unless they are mixed."),
    _rare("ExecuteIOHeavyKeys", "string",
          lambda o: o.decisions.users.heavy_keys if o.report.settings.admit else "",
          "With admission on, the other heavy users of the last day: the last four "
          "bytes of each one's name before the @, and the length of the whole."),
    _rare("ExecuteIOMixedUsers", "list", lambda o: o.decisions.users.mixed, "Users with many light "
          "jobs among their heavy ones. With a + before it, a name stands for tagged jobs."),
    _node("ExecuteIOMixedRoom", "integer jobs", lambda o: o.decisions.mixed_room,
          "How many more jobs of such users may start."),
    _node("ExecuteIOLightUsers", "list", lambda o: o.decisions.users.light,
          "Users with only light jobs in that time."),
    _node("ExecuteIOEvictedUsers", "list", lambda o: o.decisions.evicted_users,
          "Users of jobs evicted in the last half hour."),
    _node("ExecuteIOVictim", "string", lambda o: o.decisions.victim, "The one job that should go, "
          "as its slot's Name, a space and its JobStart; undefined if there is none."),
    _node("ExecuteIOThrottled", "boolean", lambda o: o.report.throttled,
          "Whether the governor is holding jobs back, by its automatic limit or by a fixed one "
          "that they have reached."),
)
# fmt: on

# The rows that other code refers to.
_ROWS = {row.name: row for row in DEFENCES}
PAUSED_UNTIL = _ROWS["ExecuteIOPausedUntil"]
REFUSAL = _ROWS["ExecuteIORefusal"]
ENFORCING = _ROWS["ExecuteIOEnforcing"]
EVICTED_USERS = _ROWS["ExecuteIOEvictedUsers"]
