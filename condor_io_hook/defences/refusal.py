"""Whose jobs the node holds back, and why."""

from __future__ import annotations

from collections.abc import Sequence

from condor_io_hook.defences.outcome import Outcome
from condor_io_hook.node.health.states import STALLED
from condor_io_hook.node.publish.sentences import some

MOST_NAME_BYTES = 50  # so that the end of the sentence fits into the ad


def refusal(outcome: Outcome) -> str:
    report, decisions = outcome.report, outcome.decisions
    enforcing = report.settings.enforcing
    if "drain" in enforcing and report.state == STALLED:
        return "All jobs wait until the scratch disk works again."
    if "drain" in enforcing and report.stalled_path:
        return f"All jobs wait until {report.stalled_path} works again."
    parts = _admission(outcome) if "admit" in enforcing else []
    if "evict" in enforcing and decisions.evicted_users:
        users = _users(decisions.evicted_users)
        parts.insert(0, f"jobs of {users} wait for 30 minutes after one was evicted for its I/O")
    text = "; ".join(parts)
    return text and f"{text[0].upper()}{text[1:]}."


def _admission(outcome: Outcome) -> list[str]:
    report, room = outcome.report, outcome.decisions.room
    if room and room.awaits_trials:
        return [f"new jobs wait until the {room.in_trial} that have just started are measured"]
    if not (room and room.is_full):
        return []
    why = f"is full, with {room.heavy_jobs} of them"
    if report.throttled:
        why = "is throttled"
    elif report.transferring and report.cause.daemons_cause_it:
        why = "is full of file transfers"
    elif room.heavy_jobs < room.ceiling and room.in_trial:
        why = "keeps its room for the jobs that have just started"
    return [f"I/O-heavy jobs wait: the scratch disk {why}"]


def _users(users: Sequence[str]) -> str:
    fitting = (n for n in (3, 2) if len(", ".join(users[:n]).encode()) <= MOST_NAME_BYTES)
    return some([user[:MOST_NAME_BYTES] for user in users], next(fitting, 1))
