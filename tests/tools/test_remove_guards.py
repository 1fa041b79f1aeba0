"""What a mark in the source makes tests/remove_guards.py take out."""

import pytest

from tests.remove_guards import removals


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("if a or b: c  # guard", ["if (False) or b: c", "if a or (False): c"]),
        ("if a: c  # guard", ["if (True): c", "if (False): c"]),
        (
            "f('ä', a | b, c=False)  # guard",
            ["f('ä', a | (0), c=False)", "f('ä', a | b, c=(True))"],
        ),
        ("a = f(b=1)  # guard: None", ["a = (None)"]),
        ("if a or b: c", []),
    ],
)
def test_marks(line, expected):
    changed = [each.applied_to(line.encode()).decode() for each in removals("file", line)]
    assert [text.partition("  #")[0] for text in changed] == expected


def test_a_mark_that_has_lost_its_guard_is_an_error():
    with pytest.raises(AssertionError, match="file:2 is marked"):
        list(removals("file", "a = 1\nb = 2  # guard\n"))
