"""The arguments of every command but run."""

from __future__ import annotations

import re

from condor_io_hook.cli.commands import Commands, checked, directory
from condor_io_hook.common import moments, parsers
from condor_io_hook.condor import knobs


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < len(text) < 12 and int(text) > 0):
        raise ValueError("is not a whole number above 0")
    return int(text)


def _job_id(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text.strip()):
        raise ValueError("is not a job such as 12.3, or a cluster such as 12")
    return text.strip()


def _pause_time(text: str) -> float:
    if not 1 <= (seconds := parsers.long_time(text)) <= 7 * 86400:
        raise ValueError("is not between a second and 7 days")
    return seconds


def _knob(text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    knob = next((knob for knob in knobs.KNOBS if knob.name == name.upper()), None)
    if knob is None:
        raise ValueError("does not set an IO_HOOK_* knob")
    return knob.name, value


def add_others(commands: Commands) -> None:
    command = commands.add
    replay = command("replay", "print what run would have printed", "execute", "startd")
    replay.add_argument(
        "sources",
        metavar="SOURCE",
        nargs="*",
        help="recordings or copied trees, in time order; - for standard input; "
        "none for what IO_HOOK_RECORD kept",
    )

    report = command("report", "draw a recording as one HTML page", "execute", "startd")
    report.add_argument("file", metavar="FILE", nargs="?", help="none for what IO_HOOK_RECORD kept")
    report.add_argument("--output", metavar="PAGE.html", help="in place of FILE's name with .html")
    report.add_argument("--force", action="store_true", help="overwrite the page")
    for sub in replay, report:
        sub.add_argument(
            "--set",
            metavar="KNOB=VALUE",
            type=checked(_knob),
            action="append",
            default=[],
            help="in place of the recorded setting",
        )
        for flag, which in ("--since", "earlier"), ("--until", "later"):
            sub.add_argument(
                flag, metavar="TIME", type=checked(moments.moment),
                help=f"leave out what is {which}: 2h (ago), 03:00, ISO 8601, Unix time, "
                "or a time from a log or from date",
            )  # fmt: skip

    metrics = command("metrics", "print the hook's figures for Prometheus", "execute", "startd")
    metrics.add_argument("--output", metavar="FILE.prom", help="replace this file at one stroke")

    record = command("record", "save raw samples for replay", "execute", "interval", "startd")
    record.add_argument("file", metavar="FILE", help="or - for standard output")
    record.add_argument("--count", type=checked(_count), help="stop after so many samples")
    record.add_argument("--force", action="store_true", help="overwrite FILE")

    command("doctor", "say what is wrong on this node, and how to mend it", "execute", "startd")

    measure = command(
        "measure", "as root, find how fast the disks are, by reading only", "execute", "startd"
    )
    either = measure.add_mutually_exclusive_group()
    either.add_argument(
        "--if-unknown",
        action="store_true",
        help="only the disks that were never measured, and none if IO_HOOK_MEASURE is false",
    )
    either.add_argument(
        "--accept", action="store_true", help="read nothing: take their present speed as normal"
    )

    top = command("top", "watch the disk and its jobs", "execute", "interval", "startd")
    top.add_argument("--count", type=checked(_count), help="stop after so many views")
    top.add_argument(
        "--once", action="store_const", dest="count", const=1, help="one view, as in a pipe"
    )

    pool = command("pool", "show the pool's worst nodes and heaviest users")
    pool.add_argument("--pool", metavar="HOST[:PORT]", help="in place of COLLECTOR_HOST")
    pool.add_argument("--limit", type=checked(_count), default=10, help="rows in each table (10)")
    instead = pool.add_mutually_exclusive_group()
    instead.add_argument(
        "--disks",
        action="store_true",
        help="show the disks by model, and name those that are slower than their peers",
    )
    instead.add_argument(
        "--layout",
        action="store_true",
        help="print the path of our layout for condor_status -print-format",
    )

    job = command("job", "say why a job waits or is slow, and what it does to the disk")
    job.add_argument("id", metavar="ID", type=checked(_job_id), help="a job or a cluster: 12.3, 12")
    job.add_argument("--name", metavar="SCHEDD", help="in place of this machine's schedd")
    job.add_argument("--pool", metavar="HOST[:PORT]", help="in place of COLLECTOR_HOST")

    workloads = command("workloads", "list the kinds of job in the history, heaviest first")
    workloads.add_argument(
        "--since", metavar="TIME", type=checked(moments.moment), default="7d",
        help="jobs that ended since then: 2h (ago), 03:00, ISO 8601 or Unix time (7d)",
    )  # fmt: skip
    workloads.add_argument(
        "--until", metavar="TIME", type=checked(moments.moment), help="and not after then"
    )
    whose = workloads.add_mutually_exclusive_group()
    whose.add_argument("--user", metavar="NAME", help="only this user's: alice, alice@example.org")
    whose.add_argument("--mine", action="store_true", help="only your own")
    workloads.add_argument("--csv", action="store_true", help="print CSV")
    workloads.add_argument(
        "--limit", type=checked(_count), help="so many kinds (20 in the table, otherwise all)"
    )

    learn = command("learn", "be the learner: give waiting jobs the load of their kind")
    by_hand = learn.add_mutually_exclusive_group()
    by_hand.add_argument("--dry-run", action="store_true", help="only say what it would set")
    by_hand.add_argument("--undo", action="store_true", help="take off what it has set")

    pause = command("pause", "make every defence on this node only watch, for a time")
    pause.add_argument(
        "--for", dest="seconds", metavar="TIME", type=checked(_pause_time), default=7200.0,
        help="how long, up to 7d (2h)",
    )  # fmt: skip
    command("resume", "end a pause now")

    govern = command(
        "govern", "be the governor: limit jobs as the knobs say", "execute", "interval", "startd"
    )
    govern.add_argument("--once", action="store_true", help="set the limits once, and leave them")
    govern.add_argument("--dry-run", action="store_true", help="only say what it would do")
    govern.add_argument("--release", action="store_true", help="lift what a stopped governor left")

    install = command("install", "put the hook into HTCondor's configuration")
    install.add_argument("--print", action="store_true", help="only show the files")
    uninstall = command("uninstall", "take the hook out of HTCondor's configuration")
    for sub, role in (install, "execute"), (uninstall, None):
        sub.add_argument(
            "--role", choices=("execute", "schedd", "manager"), default=role,
            help=f"which part of the pool this machine is (default: {role or 'all'})",
        )  # fmt: skip
        sub.add_argument(
            "--config-dir", metavar="DIR", type=checked(directory),
            help="in place of the last of LOCAL_CONFIG_DIR",
        )  # fmt: skip
