"""Whose jobs the node holds back, why, and until when, in one sentence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from condor_io_hook.publish.sentences import some
from condor_io_hook.report import DirectoryReport
from condor_io_hook.verdict.states import STALLED
from condor_io_hook.verdict.users import TAGGED

MOST_NAME_BYTES = 50  # in each list, so that the end of the sentence fits into the ad


def refusal(report: DirectoryReport) -> str:
    enforcing, decisions = report.settings.enforcing, report.decisions
    if "drain" in enforcing and report.state == STALLED:
        return "All jobs wait until the scratch disk works again."
    parts = list(_admission(report)) if "admit" in enforcing else []
    if "evict" in enforcing and decisions.evicted_users:
        users = _users(decisions.evicted_users)
        parts.insert(0, f"jobs of {users} wait for 30 minutes after one was evicted for its I/O")
    text = "; ".join(parts)
    return text and f"{text[0].upper()}{text[1:]}."


def _admission(report: DirectoryReport) -> Iterator[str]:
    decisions = report.decisions
    heavy, mixed, light, new = decisions.refusals
    groups = decisions.mixed_users
    users = [user for user in decisions.heavy_users if heavy and user not in groups]
    users += [group.removeprefix(TAGGED) for group in groups if mixed]
    if heavy or mixed:
        whose = f" and jobs of {_users(list(dict.fromkeys(users)))}" if users else ""
        whose += " and other heavy users" * bool(heavy and decisions.heavy_keys)
        until = "the governor lets go" if report.throttled else "one ends or proves light"
        yield (
            f"tagged jobs{whose} wait until {until}, as the scratch disk has room for "
            f"{decisions.heavy.limit} I/O-heavy jobs and has {decisions.heavy.used}"
        )
    waiting = ["new users"] * new + [_users(decisions.light_users)] * light
    if waiting and decisions.slowed_by_transfers:
        yield f"jobs of {' and of '.join(waiting)} wait until file transfers leave the disk room"
    elif waiting:
        until = "the jobs that have just started prove light"
        until = until if decisions.untried.used else "the disk has room again"
        yield f"jobs of {' and of '.join(waiting)} wait until {until}"


def _users(users: Sequence[str]) -> str:
    fitting = (n for n in (3, 2) if len(", ".join(users[:n]).encode()) <= MOST_NAME_BYTES)
    return some([user[:MOST_NAME_BYTES] for user in users], next(fitting, 1))
