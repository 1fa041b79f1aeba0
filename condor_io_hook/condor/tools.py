"""The one way to run HTCondor's tools.

Unlike the bindings, a tool can be timed out, and it finishes its transaction even if we hang.
"""

from __future__ import annotations

import json
import os
from collections.abc import Generator, Iterator, Mapping
from typing import Any

from condor_io_hook.common.children import Crashed, Late, NotStarted, Process
from condor_io_hook.common.errors import Problem
from condor_io_hook.condor.config import environment

Ads = Generator[dict[str, Any], None, None]  # each by lower-case name


class Failed(Problem):
    """The tool has ended by itself with an error. `errors` are its own words."""

    def __init__(self, text: str, fix: str, errors: str) -> None:
        super().__init__(f"{text}: {' '.join(errors.split())[:200]}", fix)
        self.errors = errors


class Tool:
    """One run, which begins at once."""

    def __init__(
        self,
        name: str,
        *arguments: str,
        whom: str,
        timeout_s: float | None,
        fix: str = "",
        directory: str = "",
        knobs: Mapping[str, str] | None = None,
        as_condor: bool = False,
    ) -> None:
        """`whom` it asks, as in "the schedd". `directory` is the knob BIN, where that is known."""
        self._whom, self._timeout_s, self._fix = whom, timeout_s, fix
        path = os.path.join(directory, name)
        try:
            self._process = Process(
                [path if directory and os.path.isfile(path) else name, *arguments],
                name=f"HTCondor's {name}",
                as_condor=as_condor,
                directory="/" if as_condor else None,
                environment=environment(**knobs or {}),
            )
        except NotStarted as error:
            raise NotStarted(str(error), "install HTCondor's tools, or put them in PATH") from None

    @property
    def errors(self) -> str:
        return self._process.errors

    def chunks(self) -> Iterator[bytes]:
        try:
            yield from self._process.output(self._timeout_s)
        except Late:
            text = f"{self._whom} did not answer within {self._timeout_s:g} s"
            raise Late(text, self._fix) from None
        except Crashed as error:
            fix = "look for the crash in dmesg, and reinstall or update HTCondor"
            raise Crashed(f"{error}, so {self._whom} could not be asked", fix) from None
        if self._process.status:
            raise Failed(f"{self._whom} does not answer", self._fix, self.errors)

    def records(self, ending: bytes) -> Iterator[str]:
        """Yield each piece before an `ending` as it comes, and then the rest."""
        rest = bytearray()
        for chunk in self.chunks():
            searched = max(0, len(rest) - len(ending))
            rest += chunk
            if rest.find(ending, searched) >= 0:
                *whole, rest = rest.split(ending)
                yield from (each.decode(errors="replace") for each in whole)
        yield rest.decode(errors="replace")

    def json_ads(self) -> Ads:
        """Of a tool that was given -json. One ad that cannot be read costs only that ad."""
        # JSON has no line break in a string, and the tools indent nested ads.
        for text in self.records(b"\n}\n"):
            try:
                ad = json.loads(text[text.index("{") :] + "}", strict=False)
            except (ValueError, RecursionError):
                continue
            yield {name.lower(): value for name, value in ad.items()}

    def text(self) -> str:
        """Only a newline ends a line. A carriage return is a part of its value."""
        return b"".join(self.chunks()).decode(errors="replace")
