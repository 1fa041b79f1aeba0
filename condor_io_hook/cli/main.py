"""The command line. A command's module is imported only when it runs."""

from __future__ import annotations

import argparse
import importlib
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar

from condor_io_hook import __version__
from condor_io_hook.common import moments, parsers, streams
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.text import printable
from condor_io_hook.condor import knobs
from condor_io_hook.condor.exits import failure_in_syslog

T = TypeVar("T")

# The module whose main() runs each command.
HOMES = {
    "run": "hook",
    "govern": "governor.loop",
    "learn": "access_point.learner.command",
    "workloads": "access_point.workloads.command",
    "job": "access_point.job.command",
    "top": "admin.top.command",
    "pool": "admin.pool.command",
    "doctor": "admin.doctor.command",
    "report": "admin.report.command",
    "measure": "admin.measure.command",
    "metrics": "admin.metrics.command",
    "install": "admin.install.command",
    "uninstall": "admin.install.uninstall",
    "record": "admin.record",
    "replay": "admin.replay",
    "pause": "admin.pause",
    "resume": "admin.pause",
}


def _checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    def check(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{text!r} {error}") from None

    return check


def _directory(text: str) -> str:
    if not text:
        raise ValueError("is not a path")
    return os.path.abspath(text)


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


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """A value that cannot be read is told in one line, without the usage before it."""
        if message.startswith("argument ") and "invalid choice" not in message:
            self.exit(2, f"{self.prog}: error: {printable(message)}\n")
        super().error(message)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="condor-io-hook",
        description="Disk load averages and disk-aware policy for HTCondor execution points.",
        epilog="Exit status: 0 good, 1 a problem was found, 2 bad usage or input.",
    )
    parser.add_argument("--version", action="version", version=f"condor-io-hook {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, does: str, *shared: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=does, description=f"{does[0].upper()}{does[1:]}.")
        sub.set_defaults(execute=None, interval=None)
        sub.add_argument("--json", action="store_true", help="print JSON")
        if "execute" in shared:
            sub.add_argument(
                "--execute", metavar="PATH", type=_checked(_directory),
                help="the directory to watch, in place of EXECUTE",
            )  # fmt: skip
        if "interval" in shared:
            sub.add_argument(
                "--interval", metavar="SECONDS", type=_checked(parsers.interval),
                help="time between samples, in place of IO_HOOK_INTERVAL",
            )  # fmt: skip
        if "startd" in shared:
            sub.add_argument(
                "--local-name", metavar="NAME", default="",
                help="the startd's local name, where several run",
            )  # fmt: skip
        return sub

    run = command("run", "be the hook: print ads until stopped", "execute", "interval", "startd")
    run.add_argument("--once", action="store_true", help="measure briefly, print one ad and exit")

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
            type=_checked(_knob),
            action="append",
            default=[],
            help="in place of the recorded setting",
        )
        for flag, which in ("--since", "earlier"), ("--until", "later"):
            sub.add_argument(
                flag, metavar="TIME", type=_checked(moments.moment),
                help=f"leave out what is {which}: 2h (ago), 03:00, ISO 8601, Unix time, "
                "or a time from a log or from date",
            )  # fmt: skip

    metrics = command("metrics", "print the hook's figures for Prometheus", "execute", "startd")
    metrics.add_argument("--output", metavar="FILE.prom", help="replace this file at one stroke")

    record = command("record", "save raw samples for replay", "execute", "interval", "startd")
    record.add_argument("file", metavar="FILE", help="or - for standard output")
    record.add_argument("--count", type=_checked(_count), help="stop after so many samples")
    record.add_argument("--force", action="store_true", help="overwrite FILE")

    command("doctor", "say what is wrong on this node, and how to mend it", "execute", "startd")

    measure = command(
        "measure", "as root, find how fast the disks are, by reading only", "execute", "startd"
    )
    measure.set_defaults(began=time.monotonic())  # its time limit includes its imports
    either = measure.add_mutually_exclusive_group()
    either.add_argument(
        "--if-unknown", action="store_true", help="only the disks that are not yet known"
    )
    either.add_argument(
        "--accept", action="store_true", help="read nothing: take their present speed as normal"
    )

    top = command("top", "watch the disk and its jobs", "execute", "interval", "startd")
    top.add_argument("--count", type=_checked(_count), help="stop after so many views")
    top.add_argument(
        "--once", action="store_const", dest="count", const=1, help="one view, as in a pipe"
    )

    pool = command("pool", "show the pool's worst nodes and heaviest users")
    pool.add_argument("--pool", metavar="HOST[:PORT]", help="in place of COLLECTOR_HOST")
    pool.add_argument("--limit", type=_checked(_count), default=10, help="rows in each table (10)")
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

    job = command("job", "say why a job waits, what it does to the disk, and what we did to it")
    job.add_argument(
        "id", metavar="ID", type=_checked(_job_id), help="a job or a cluster: 12.3, 12"
    )
    job.add_argument("--name", metavar="SCHEDD", help="in place of this machine's schedd")
    job.add_argument("--pool", metavar="HOST[:PORT]", help="in place of COLLECTOR_HOST")

    workloads = command("workloads", "list the kinds of job in the history, heaviest first")
    workloads.add_argument(
        "--since", metavar="TIME", type=_checked(moments.moment), default="7d",
        help="jobs that ended since then: 2h (ago), 03:00, ISO 8601 or Unix time (7d)",
    )  # fmt: skip
    workloads.add_argument(
        "--until", metavar="TIME", type=_checked(moments.moment), help="and not after then"
    )
    whose = workloads.add_mutually_exclusive_group()
    whose.add_argument("--user", metavar="NAME", help="only this user's: alice, alice@example.org")
    whose.add_argument("--mine", action="store_true", help="only your own")
    workloads.add_argument("--csv", action="store_true", help="print CSV")
    workloads.add_argument(
        "--limit", type=_checked(_count), help="so many kinds (20 in the table, otherwise all)"
    )

    learn = command("learn", "be the learner: give waiting jobs the load of their kind")
    by_hand = learn.add_mutually_exclusive_group()
    by_hand.add_argument("--dry-run", action="store_true", help="only say what it would set")
    by_hand.add_argument("--undo", action="store_true", help="take off what it has set")

    pause = command("pause", "make every defence on this node only watch, for a time")
    pause.add_argument(
        "--for", dest="seconds", metavar="TIME", type=_checked(_pause_time), default=7200.0,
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
            "--config-dir", metavar="DIR", type=_checked(_directory),
            help="in place of the last of LOCAL_CONFIG_DIR",
        )  # fmt: skip
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    streams.replace_closed()
    try:
        with failure_in_syslog():
            arguments = build_parser().parse_args(argv)
            sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
            module = importlib.import_module(f"condor_io_hook.{HOMES[arguments.command]}")
            status = int(module.main(arguments))
        streams.say("", end="")
        return status
    except BrokenPipeError:  # the reader has gone: end as quietly as other tools do
        streams.discard_output()
        return 0
    except (Problem, OSError) as error:
        print(f"condor-io-hook: {printable(str(error))}", file=sys.stderr)
        return error.exit_status if isinstance(error, Problem) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
