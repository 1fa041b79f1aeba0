"""The attributes of the defences. They are published only while one is on, or watches."""

from __future__ import annotations

from collections.abc import Callable

from condor_io_hook.defences.admission import Room
from condor_io_hook.defences.outcome import Outcome
from condor_io_hook.defences.refusal import refusal
from condor_io_hook.node.attribute import Attribute, Expression, Value, rare, single

_node: Callable[[str, str, Callable[[Outcome], Value], str], Attribute] = single
_rare: Callable[[str, str, Callable[[Outcome], Value], str], Attribute] = rare


def _of_room(get: Callable[[Room], Value]) -> Callable[[Outcome], Value]:
    return lambda outcome: get(room) if (room := outcome.decisions.room) else None


def _sum(outcome: Outcome) -> Value:
    room = outcome.decisions.room if outcome.report.settings.admit else None
    return {**room.terms, **room.slots, **outcome.decisions.users.loads} if room else None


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
    _node("ExecuteIORoom", "real %", _of_room(lambda room: room.free_percent),
          "The part of the disk's budget that is free. Below 0 when it is overdrawn."),
    _rare("ExecuteIOSum", "record", _sum, "With admission on, the terms of its rule. Budget, Room "
          "and NewUserRoom are loads. Claims beyond LastSlot end. Between lists the slots whose "
          "job has just ended and was not light: a claim that lives on there keeps its place. "
          "Heavy lists those whose job has or had a load of about 1: their claim may go on with "
          "any job up to that. IOPS and Bandwidth are what one job gets alone, by which a "
          "statement becomes a load. Stated bytes count Stream times, since flash serves few large "
          "requests at once. A heavy user's name has that user's load, where it is not about 1. "
          "With a + before it, it has what is added to that user's statements."),
    _node("ExecuteIOJobCeiling", "integer jobs", _of_room(lambda room: room.ceiling),
          "How many heavy jobs the node should hold now."),
    _node("ExecuteIOHeavyJobs", "integer jobs", _of_room(lambda room: room.heavy_jobs),
          "How many it has, with those that are expected to be heavy and have not proved light."),
    _node("ExecuteIOStartLimit", "integer jobs", _of_room(lambda room: room.most_in_trial),
          "How many jobs may be in their trial on new claims."),
    _node("ExecuteIOUntriedJobs", "integer jobs", _of_room(lambda room: room.in_trial),
          "How many are."),
    _node("ExecuteIOCountedUntil", "integer Unix time", lambda o: o.decisions.counted_until,
          "Jobs that started later are in none of these counts."),
    _node("ExecuteIOHeavyUsers", "list", lambda o: o.decisions.users.heavy,
          "Users whose latest jobs here had a mean load of 0.1 or more, within a day."),
    _rare("ExecuteIOHeavyKeys", "string", lambda o: o.decisions.users.heavy_keys,
          "Such users who do not fit into that list: the last four bytes of each one's name before "
          "the @, and the length of the whole."),
    _node("ExecuteIOLightUsers", "list", lambda o: o.decisions.users.light,
          "Users whose latest jobs had a mean load under 0.1."),
    _node("ExecuteIOEvictedUsers", "list", lambda o: o.decisions.evicted_users,
          "Users of jobs evicted in the last half hour."),
    _node("ExecuteIOVictim", "string", lambda o: o.decisions.victim, "The one job that should go, "
          "as its slot's Name, a space and its JobStart; undefined if there is none."),
    _node("ExecuteIOThrottled", "boolean", lambda o: o.report.throttled,
          "Whether the governor is holding jobs back, by its automatic limit or by a fixed one "
          "that they have reached."),
)
# fmt: on
