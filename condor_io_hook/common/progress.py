"""Progress on standard error. Only a terminal gets it, and it leaves nothing behind."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

from rich.console import Console
from rich.progress import Progress


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    bar = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    with contextlib.nullcontext() if bar.disable else bar:  # rich 13 ends even that with a line
        yield bar


@contextlib.contextmanager
def step(progress: Progress, description: str) -> Iterator[None]:
    """Show work whose length is unknown."""
    task = progress.add_task(description, total=None)
    yield
    progress.remove_task(task)
