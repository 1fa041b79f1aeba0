"""What the commands that draw tables share."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from condor_io_hook.common.text import printable, short

STATE_STYLES = {
    "Healthy": "green",
    "Busy": "cyan",
    "Overloaded": "bold red",
    "Stalled": "reverse red",
}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The command decides the exit status, not the library."""
        raise BrokenPipeError


def console() -> Console:
    width = None if sys.stdout.isatty() else shutil.get_terminal_size().columns
    return _Console(markup=False, emoji=False, highlight=False, width=width)


def plain(text: object, style: str = "") -> Text:
    """Outside text is never taken as markup or as a terminal's control code."""
    return Text(printable(str(text)), style)


def latency(ms: float | None) -> str:
    return "-" if ms is None else short(ms / 1000, "s") if ms >= 1000 else f"{ms:.3g} ms"


def table(columns: str, rows: Iterable[Iterable[object]]) -> Table:
    """In "NAME<12|IOPS|WHY*", the columns are left and cropped, right, and left and wrapped."""
    result = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="bold")
    for column in columns.split("|"):
        name, left, width = column.partition("<")
        if column.endswith("*"):
            result.add_column(name[:-1], overflow="fold")
        elif left:
            result.add_column(name, no_wrap=True, overflow="crop", max_width=int(width))
        else:
            result.add_column(name, justify="right", no_wrap=True)
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return result
