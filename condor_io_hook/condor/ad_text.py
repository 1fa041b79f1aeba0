"""Ads as the text that HTCondor's tools print, so that only the part that matters is parsed.

A slot's ad has some 250 attributes, and a match reads about a fifth of them.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from condor_io_hook.condor.bindings import classad

AdText = dict[str, str]  # each attribute's expression, by its name in lower case

_OLD_SYNTAX = (getattr(classad, "ParserType", None) or classad.Parser).Old


@functools.lru_cache(maxsize=1 << 14)  # most lines are the same in every slot's ad
def _attribute(line: str) -> tuple[str, str]:
    name, _, expression = line.partition(" = ")
    return name.lower(), expression


def split(text: str) -> AdText:
    ad = dict(map(_attribute, text.split("\n")))
    ad.pop("", None)
    return ad


def join(ad: AdText, names: Iterable[str]) -> str:
    return "".join([f"{name} = {ad[name]}\n" for name in names if name in ad])


def parse(text: str) -> Any:
    return next(iter(classad.parseAds(f"{text}\n", _OLD_SYNTAX)), None) or classad.ClassAd()
