"""Outside text and numbers, made fit to show."""

import time


def printable(text: str) -> str:
    """Replace control characters, line breaks and undecodable bytes with "?"."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def short(value: object, unit: str = "") -> str:
    """Write a number in about three digits, with an SI prefix; "-" if it is unknown."""
    if not isinstance(value, (int, float)):
        return "-"
    number, prefix = float(value), ""
    for larger in "kMGTP":
        if abs(number) < 999.5:
            break
        number, prefix = number / 1000, larger
    digits = 0 if abs(number) >= 9.95 or number == 0 else 1
    return f"{number:.{digits}f}{' ' if unit else ''}{prefix}{unit}"


def local(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds % 2**35))
