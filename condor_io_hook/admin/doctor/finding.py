from typing import NamedTuple

OK, NOTE, PROBLEM = "ok", "note", "problem"


class Finding(NamedTuple):
    level: str  # only a problem makes the exit status 1
    topic: str
    text: str
    fix: str = ""
