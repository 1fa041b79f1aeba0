"""Reading values as admins type them. Each parser raises ValueError with the rest of a sentence."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping

MIN_INTERVAL_S, MAX_INTERVAL_S = 0.1, 3600.0
MAX_CONDITION = 2000
MAX_PATHS = 32

_NO_LIMIT = ("none", "max", "unlimited", "off", "false")
_BITS = re.compile(r"([0-9.]+)\s*(?:([KMGT])b|((?i:[kmgt]))(?i:bps|bits?))(?![A-Za-z])")
# Attributes that hold text, and so are rarely compared with a bare word on purpose.
_TEXT_ATTRIBUTES = (
    "owner|user|osuser|remoteuser|remoteowner|acctgroup|acctgroupuser|accountinggroup|remotegroup"
    "|cmd|name|machine|slottype|state|activity|jobbatchname|projectname|x509userproxyvoname"
)
_TEXT = rf"(?<![\w.])(?i:(?:my\.|target\.)?(?:{_TEXT_ATTRIBUTES}))\b"
_EQUALS = r"\s*(?:==|!=|=\?=|=!=|\b(?i:is|isnt)\b)\s*"
_WORD = r"(?<![\w.'])([A-Za-z_][\w-]*)(?![\w.'-]|\s*[(\[])"
_UNIQUE_TO_A_JOB = {"globaljobid", "clusterid", "procid", "qdate"}
_STRING = re.compile(r'"(?:\\.|[^"\\])*"')
_QUANTITY = re.compile(r"(\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]{1,2})?)\s*(.*)")
_SECONDS = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
    "ms": 0.001,
}
# MB is decimal and MiB binary. A bare M is binary, as elsewhere in HTCondor.
_BYTES = {"": 1.0, "b": 1.0} | {
    letter + ending: base**power
    for power, letter in enumerate("kmgt", 1)
    for ending, base in (("", 1024.0), ("i", 1024.0), ("ib", 1024.0), ("b", 1000.0))
}


def _bare(text: str) -> str:
    return text.strip().strip("\"'").strip().lower()


def _quantity(text: str, units: Mapping[str, float], example: str) -> float:
    match = _QUANTITY.fullmatch(_bare(text))
    if not match or match[2] not in units:
        raise ValueError(f"is not {example}")
    return float(match[1]) * units[match[2]]


def boolean(text: str) -> bool:
    word = _bare(text)
    if word not in ("true", "t", "yes", "y", "on", "1", "false", "f", "no", "n", "off", "0"):
        raise ValueError("is neither true nor false")
    return word in ("true", "t", "yes", "y", "on", "1")


def interval(text: str) -> float:
    seconds = _quantity(text, _SECONDS, "a time such as 10 or 30s")
    if not MIN_INTERVAL_S <= seconds <= MAX_INTERVAL_S:
        raise ValueError(f"is not between {MIN_INTERVAL_S} and {MAX_INTERVAL_S:g} seconds")
    return seconds


def duration(text: str) -> float:
    seconds = _quantity(text, _SECONDS, "a time such as 90 or 5m")
    if not 1 <= seconds <= 86400:
        raise ValueError("is not between a second and a day")
    return seconds


def gap(text: str) -> float | None:
    if _bare(text) == "never":
        return None
    try:
        return duration(text)
    except ValueError:
        raise ValueError("is neither never nor a time from a second to a day, such as 60") from None


def switch(text: str) -> str:
    try:
        return "watch" if _bare(text) == "watch" else str(boolean(text)).lower()
    except ValueError:
        raise ValueError("is none of false, watch and true") from None


def count(text: str) -> int:
    number = _quantity(text, {"": 1}, "a whole number above 0")
    if not (1 <= number <= 1e6 and number.is_integer()):
        raise ValueError("is not a whole number from 1 to a million")
    return int(number)


def count_or_none(text: str) -> int | None:
    return None if _bare(text) in _NO_LIMIT else count(text)


def _limit(text: str, units: Mapping[str, float], example: str, least: int) -> float | None:
    if _bare(text) in _NO_LIMIT:
        return None
    number = _quantity(re.sub(r"(?i)\s*/\s*s(ec|econd)?\b", "", text), units, example)
    if not least <= number < 4e12:
        raise ValueError(
            f"is not a limit of {least} or more a second, such as {example.split()[-1]}"
        )
    return number


def iops(text: str) -> float | None:
    units = {"": 1, "iops": 1, "k": 1e3, "k iops": 1e3, "kiops": 1e3, "m": 1e6}
    limit = _limit(text, units, "a positive rate such as 500", 10)
    if limit and limit > 1e9:
        raise ValueError("is more than the kernel can count")
    return limit


def bandwidth(text: str) -> float | None:
    return _limit(text, _BYTES, "a positive number of bytes such as 50MB", 100_000)


def size(text: str) -> int | None:
    if _bare(text) in ("none", "off", "false", "no", "0"):
        return None
    number = _quantity(text, _BYTES, "a size such as 200MB")
    if not 100_000 <= number <= 1e12:
        raise ValueError("is not between 100kB and 1TB: give a unit, as in 200MB")
    return int(number)


def directory(text: str) -> str:
    path = text.strip().strip("\"'")
    if not path.startswith("/") or not path.isprintable():
        raise ValueError("is not a full path, such as /var/log/condor/io-hook")
    return path


def paths(text: str) -> tuple[str, ...]:
    """Commas or spaces part the paths. Quotes can be around one of them, or around the list."""
    found: list[str] = []
    for *quoted, bare in re.findall(r""""([^"]*)"|'([^']*)'|([^\s,]+)""", text.strip(" \t\r\n{}")):
        found += re.split(r"[\s,]+(?=/)", "".join(quoted).strip()) if not bare else [bare]
    if [word.lower() for word in found] in ([""], ["none"], ["off"], ["false"]):
        return ()
    for path in found:
        if not path.startswith("/") or not path.isprintable():
            raise ValueError(f"names {path[:40]!r}, which is not a full path such as /data")
    if len(unique := dict.fromkeys(path.rstrip("/") or "/" for path in found)) > MAX_PATHS:
        raise ValueError(f"is over the limit of {MAX_PATHS} paths")
    return tuple(unique)


def long_time(text: str) -> float:
    """For the command line, where a number without a unit would be a guess."""
    parts = re.findall(r"[0-9.]+\s*[a-z]*|\S+", _bare(text))  # as in 1h30m
    units = {**_SECONDS, **dict.fromkeys(("d", "day", "days"), 86400.0)}
    del units[""]
    return sum(_quantity(part, units, "a time such as 2h or 30m") for part in parts or [""])


def as_bytes_if_bits(text: str) -> str | None:
    """Return what 400Mb/s is in bytes if it means bits; None for text that cannot mean bits."""
    match = _BITS.search(text)
    with contextlib.suppress(ValueError):
        return f"{float(match[1]) / 8:g}{(match[2] or match[3]).upper()}B" if match else None
    return None


def unquoted_words(expression: str) -> list[str]:
    """Return ops wherever it can only be meant as text: in Owner == ops, {ops, root} or 'ops'.

    A word such as ProjectLead is taken for an attribute. So is Urgent where it stands alone.
    """
    text = _STRING.sub('""', expression)
    beside_text = rf"(?:{_EQUALS}|\s*,\s*)"  # compared with it, or in the same call
    words = re.findall(_TEXT + beside_text + _WORD, text)
    words += re.findall(_WORD + beside_text + _TEXT, text)
    for members in re.findall(r"\{([^{}]*)\}", text):
        words += re.findall(rf"(?:^|,)\s*{_WORD}\s*(?=,|$)", members)
    terms = (term.strip("() ") for term in re.split(r"\|\||&&", text))
    words += (term for term in terms if re.fullmatch(r"[a-z][a-z0-9_-]*", term))
    known = f"(?i:{_TEXT_ATTRIBUTES}|true|false|undefined|error)|.*[a-z][A-Z].*"
    return re.findall("'([^']*)'", text) + [w for w in words if not re.fullmatch(known, w)]


def names_in(expression: str) -> set[str]:
    """Return every word that could be an attribute's name, in lower case."""
    return set(re.findall(r"[a-z_]\w*", _STRING.sub("", expression).lower(), re.ASCII))


def condition(text: str) -> str:
    """Return a ClassAd expression on one line. Its syntax is HTCondor's to check."""
    with contextlib.suppress(ValueError):
        return str(boolean(text)).lower()
    text = " ".join(text.splitlines()).replace("\t", " ").strip()
    if len(text) > MAX_CONDITION:
        raise ValueError(f"is over the limit of {MAX_CONDITION} characters")
    if unseen := [character for character in text if not character.isprintable()]:
        raise ValueError(f"has the invisible character U+{ord(unseen[0]):04X}")
    if _STRING.fullmatch(text):
        raise ValueError("is a string: write the condition without quotes around it")
    if unique := names_in(text) & _UNIQUE_TO_A_JOB:
        raise ValueError(f"names {min(unique)}, which would give each job its own autocluster")
    return text
