"""The parser, and the flags that several commands share."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, TypeVar

from condor_io_hook import __version__
from condor_io_hook.common import parsers
from condor_io_hook.common.text import printable

T = TypeVar("T")

ROLES = {
    "To begin with": ("install", "doctor", "top", "pool", "job"),
    "On an execution point": ("measure", "pause", "resume", "metrics", "uninstall"),
    "On an access point": ("workloads", "learn"),
    "To look back": ("record", "replay", "report"),
    "Started by HTCondor or systemd": ("run", "govern"),
}


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    def check(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{text!r} {error}") from None

    return check


def directory(text: str) -> str:
    if not text:
        raise ValueError("is not a path")
    return os.path.abspath(text)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        """To find the terminal's width, argparse would load half a MiB of libraries."""
        super().__init__(formatter_class=partial(argparse.HelpFormatter, width=78), **options)
        self.summaries: dict[str, str] = {}  # of its commands

    def format_help(self) -> str:
        """argparse would list the commands in one heap."""
        if not self.summaries:
            return super().format_help()
        lines = [self.format_usage(), str(self.description)]
        for role, names in ROLES.items():
            lines += ["", f"{role}:", *(f"  {name:11}{self.summaries[name]}" for name in names)]
        return "\n".join([*lines, "", "Every command takes --help and --json.", f"{self.epilog}\n"])

    def error(self, message: str) -> NoReturn:
        """A value that cannot be read is told in one line, without the usage before it."""
        if message.startswith("argument ") and "invalid choice" not in message:
            self.exit(2, f"{self.prog}: error: {printable(message)}\n")
        super().error(message)


class Commands:
    def __init__(self) -> None:
        self.parser = parser = _Parser(
            prog="condor-io-hook",
            description="Disk load averages and disk-aware policy for HTCondor execution points.",
            epilog="Exit status: 0 good, 1 a problem was found, 2 bad usage or input.",
        )
        parser.add_argument("--version", action="version", version=f"condor-io-hook {__version__}")
        self._commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add(self, name: str, does: str, *shared: str) -> argparse.ArgumentParser:
        self.parser.summaries[name] = does
        sub = self._commands.add_parser(
            name, help=does, description=f"{does[0].upper()}{does[1:]}."
        )
        sub.set_defaults(execute=None, interval=None)
        sub.add_argument("--json", action="store_true", help="print JSON")
        if "execute" in shared:
            sub.add_argument(
                "--execute", metavar="PATH", type=checked(directory),
                help="the directory to watch, in place of EXECUTE",
            )  # fmt: skip
        if "interval" in shared:
            sub.add_argument(
                "--interval", metavar="SECONDS", type=checked(parsers.interval),
                help="time between samples, in place of IO_HOOK_INTERVAL",
            )  # fmt: skip
        if "startd" in shared:
            sub.add_argument(
                "--local-name", metavar="NAME", default="",
                help="the startd's local name, where several run",
            )  # fmt: skip
        return sub
