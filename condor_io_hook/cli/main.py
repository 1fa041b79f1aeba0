"""The command line. A command's module is imported only when it runs."""

from __future__ import annotations

import argparse
import importlib
import signal
import sys
from collections.abc import Sequence

from condor_io_hook.cli.commands import Commands
from condor_io_hook.common import streams
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.text import printable
from condor_io_hook.condor.exits import failure_in_syslog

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


def build_parser(only_run: bool = False) -> argparse.ArgumentParser:
    """The hook stays for weeks, so it does not load the other commands' arguments."""
    commands = Commands()
    run = commands.add(
        "run", "be the hook: print ads until stopped", "execute", "interval", "startd"
    )
    run.add_argument("--once", action="store_true", help="measure briefly, print one ad and exit")
    if not only_run:
        from condor_io_hook.cli.others import add_others

        add_others(commands)
    return commands.parser


def main(argv: Sequence[str] | None = None) -> int:
    streams.replace_closed()
    words = sys.argv[1:] if argv is None else argv
    try:
        with failure_in_syslog():
            arguments = build_parser(only_run=list(words[:1]) == ["run"]).parse_args(words)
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
