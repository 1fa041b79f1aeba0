"""Making outside text safe to show."""


def printable(text: str) -> str:
    """Replace control characters, line breaks and undecodable bytes with "?"."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)
