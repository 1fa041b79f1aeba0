"""Ads as the text that HTCondor's tools print, so that only the part that matters is parsed.

A slot's ad has some 250 attributes, and a match reads about a fifth of them.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from typing import Any

from condor_io_hook.condor.bindings import classad

AdText = dict[str, str]  # each attribute's expression, by its name in lower case

_OLD_SYNTAX = (getattr(classad, "ParserType", None) or classad.Parser).Old
_LIKE_A_NEWLINE = re.compile("[\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_WORD = os.urandom(8).hex()  # that no ad has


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
    """The 23.0 bindings would end a line at a user's carriage return, so that passes as a word."""
    plain = _LIKE_A_NEWLINE.sub(lambda found: f"{_WORD}{ord(found[0]):04x}", text)
    ad = next(iter(classad.parseAds(f"{plain}\n", _OLD_SYNTAX)), None) or classad.ClassAd()
    if plain == text:
        return ad
    return classad.ClassAd(re.sub(f"{_WORD}(....)", lambda found: chr(int(found[1], 16)), repr(ad)))
