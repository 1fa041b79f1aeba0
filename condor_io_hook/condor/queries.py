"""Whole ads from the schedd and the collector, through HTCondor's tools, which can be timed out."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from condor_io_hook.common.errors import Problem
from condor_io_hook.condor.bindings import classad
from condor_io_hook.condor.tools import Failed, Tool

TIMEOUT_S = 15  # of silence; a large answer may take longer
LONGEST_S = 180
MOST_JOBS = 2000
PAGE = 500  # slots. condor_status holds all of an answer, at 36 kB a slot.

_OLD_SYNTAX = (getattr(classad, "ParserType", None) or classad.Parser).Old
_LIKE_A_NEWLINE = re.compile("[\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_WORD = os.urandom(8).hex()  # that no ad has
_NAME = re.compile(r'\nName = "(.*)"')  # never the first line, as the attributes come sorted


def parse(text: str) -> Any:
    """The 23.0 bindings would end a line at a user's carriage return, so that passes as a word."""
    plain = _LIKE_A_NEWLINE.sub(lambda found: f"{_WORD}{ord(found[0]):04x}", text)
    ad = classad.parseNext(f"{plain}\n", _OLD_SYNTAX) or classad.ClassAd()
    if plain == text:
        return ad
    return classad.ClassAd(re.sub(f"{_WORD}(....)", lambda found: chr(int(found[1], 16)), repr(ad)))


class Pool(NamedTuple):
    schedd: str | None = None
    collector: str | None = None

    def jobs(self, job_id: str) -> list[Any]:
        """Return a job or a cluster's jobs: those in the queue, and then those that have left."""
        question = *self._schedd_flags, job_id, "-long", "-limit"
        ads = list(_texts(_tool("schedd", "condor_q", "-allusers", *question, str(MOST_JOBS))))
        if left := (1 if "." in job_id else MOST_JOBS) - len(ads):
            try:
                ads += _texts(_tool("schedd's history", "condor_history", *question, str(left)))
            except Failed as error:
                if "history file" not in error.errors.lower():  # a schedd may keep none
                    raise
        latest = {ad.get("ProcId", 0): ad for ad in map(parse, reversed(ads))}
        return [latest[number] for number in sorted(latest)]

    def slots(self, constraint: str, most: int = PAGE) -> Iterator[str]:
        """Yield the ads as text. A large pool comes in pages, each while the last is being read."""
        first = list(_texts(self._status(constraint, "-long", "-limit", str(most))))
        yield from first
        if len(first) != PAGE:
            return
        seen = {name for text in first for name in _NAME.findall(text)}
        names = sorted(set(self._status(constraint, "-af", "Name").text().split()) - seen)
        pages = (names[at : at + PAGE] for at in range(0, len(names), PAGE))
        tools = (self._status(f"{constraint} && {_named(page)}", "-long") for page in pages)
        tool = next(tools, None)
        while tool:
            following = next(tools, None)
            yield from (text for text in _texts(tool) if seen.isdisjoint(_NAME.findall(text)))
            tool = following

    def schedds_knob(self, name: str) -> str:
        """Return "" where the schedd does not tell."""
        try:
            return _tool("schedd", "condor_config_val", *self._schedd_flags, "-schedd", name).text()
        except Problem:
            return ""

    @property
    def _schedd_flags(self) -> list[str]:
        return _flag("-name", self.schedd) + _flag("-pool", self.collector)

    def _status(self, constraint: str, *flags: str) -> Tool:
        where = _flag("-pool", self.collector)
        return _tool("collector", "condor_status", *where, "-constraint", constraint, *flags)


def _named(names: list[str]) -> str:
    first, last = classad.quote(names[0]), classad.quote(names[-1])
    return f"strcmp(Name, {first}) >= 0 && strcmp(Name, {last}) <= 0"


def _flag(name: str, value: str | None) -> list[str]:
    return [name, value] if value else []


def _tool(whom: str, *command: str) -> Tool:
    timeouts = dict.fromkeys(("QUERY_TIMEOUT", "Q_QUERY_TIMEOUT"), str(TIMEOUT_S))
    return Tool(*command, whom=f"the {whom}", timeout_s=LONGEST_S, knobs=timeouts)


def _texts(tool: Tool) -> Iterator[str]:
    return (text for text in tool.records(b"\n\n") if " = " in text)
