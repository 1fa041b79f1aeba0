"""Whose jobs the node holds back, why, and what their users can do."""

from __future__ import annotations

from collections.abc import Sequence

from condor_io_hook.defences.outcome import Outcome
from condor_io_hook.defences.the_sum import room_percent
from condor_io_hook.node.health.states import STALLED
from condor_io_hook.node.publish.sentences import some

MOST_NAME_BYTES = 50  # in each list, so that the end of the sentence fits into the ad


def refusal(outcome: Outcome) -> str:
    report, decisions = outcome.report, outcome.decisions
    enforcing = report.settings.enforcing
    if "drain" in enforcing and report.state == STALLED:
        return "All jobs wait until the scratch disk works again."
    if "drain" in enforcing and report.stalled_path:
        return f"All jobs wait until {report.stalled_path} works again."
    parts = [_admission(outcome)] if "admit" in enforcing and any(decisions.refusals) else []
    if "evict" in enforcing and decisions.evicted_users:
        users = _users(decisions.evicted_users)
        parts.insert(0, f"jobs of {users} wait for 30 minutes after one was evicted for its I/O")
    text = "; ".join(parts)
    return text and f"{text[0].upper()}{text[1:]}."


def _admission(outcome: Outcome) -> str:
    report, decisions, lists = outcome.report, outcome.decisions, outcome.decisions.users
    heavy, mixed, light, new = decisions.refusals
    users = [user for user in lists.heavy if heavy and user not in lists.mixed]
    users += [group.removeprefix("+") for group in lists.mixed if mixed]
    users += lists.light * light
    whose = ["tagged jobs"] * heavy + ["jobs of new users"] * new
    if users:
        whose.append(f"jobs of {_users(list(dict.fromkeys(users)))}, by their latest ones here,")
    until = "running jobs end or prove light"
    if report.throttled:
        until = "the governor lets go"
    elif report.transferring and report.cause.daemons_cause_it:
        until = "file transfers leave the disk room"
    return (
        f"{' and '.join(whose)} wait until {until}: the scratch disk has room for "
        f"{decisions.heavy.limit} I/O-heavy jobs and has {decisions.heavy.used} "
        f"({max(0.0, room_percent(outcome) or 0):.0f}% free). "
        "Mark light jobs with +ExpectedIOPS = 0"
    )


def _users(users: Sequence[str]) -> str:
    fitting = (n for n in (3, 2) if len(", ".join(users[:n]).encode()) <= MOST_NAME_BYTES)
    return some([user[:MOST_NAME_BYTES] for user in users], next(fitting, 1))
