"""Work that may never end, done in a thread so that its caller need not wait for it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Worker(Generic[T]):
    """It does one piece of work at a time, so at most one of its threads is ever stuck."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._began = 0.0
        self._result: T | None = None
        self._error: Exception | None = None

    def begin(self, work: Callable[[], T]) -> bool:
        """Return false, and do nothing, while the work before goes on."""
        if not self.ends_within(0):
            return False
        self._began, self._result = time.monotonic(), None
        self._thread = threading.Thread(target=self._do, args=(work,), daemon=True)
        self._thread.start()
        return True

    def ends_within(self, seconds: float) -> bool:
        """Return whether it is idle by then. What the work has raised is raised here, once."""
        if self._thread:
            self._thread.join(max(0, seconds))
            if self._thread.is_alive():
                return False
        error, self._error, self._thread = self._error, None, None
        if error:
            raise error
        return True

    def result(self, patience_s: float = 0) -> T | None:
        """Return the result of the latest work, or None while that goes on."""
        return self._result if self.ends_within(patience_s) else None

    @property
    def busy_s(self) -> float:
        """How long the work has gone on; 0 once it has ended."""
        return 0 if self.ends_within(0) else time.monotonic() - self._began

    def _do(self, work: Callable[[], T]) -> None:
        try:
            self._result = work()
        except Exception as error:  # a thread that died unseen would leave old values in use
            self._error = error
