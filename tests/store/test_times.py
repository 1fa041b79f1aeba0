"""What --since and --until take."""

import datetime
import json
import subprocess
import sys
import time

import pytest

from condor_io_hook.common.span import moment, span_in_recording, span_of
from tests.store.test_recordings import recorded
from tests.trees import cli

PASTED = 1798371702  # 2026-12-27 11:41:42 UTC
BERLIN, CHICAGO = "CET-1CEST,M3.5.0,M10.5.0/3", "CST6CDT,M3.2.0,M11.1.0"


@pytest.fixture(autouse=True)
def zone():
    with pytest.MonkeyPatch.context() as patch:

        def set_zone(name):
            patch.setenv("TZ", name)
            time.tzset()

        set_zone("UTC")
        yield set_zone
    time.tzset()


@pytest.mark.parametrize(
    "text",
    [
        "12/27/26 12:41:42",
        "12/27/26 12:41:42.000",
        "12/27 12:41:42",
        "Dec 27 12:41:42",
        " dec  27 12:41:42\r\n",
        "Sun Dec 27 12:41:42 2026",
        "Sun Dec 27 11:41:42 UTC 2026",
        "Sun Dec 27 12:41:42 PM CET 2026",
        "Sun Dec 27 06:41:42 AM EST 2026",
        "Sun Dec 27 08:41:42 PM JST 2026",
        "Sun Dec 27 08:41:42 -03 2026",
        "Sun 27 Dec 2026 11:41:42 AM UTC",
        "Sun 27 Dec 11:41:42 GMT 2026",
        "Sun, 27 Dec 2026 17:11:42 +0530",
        "Sun 2026-12-27 12:41:42 CET",
        "2026-12-27 07:41:42-04:00",
        "2026-12-27T11:41:42z",
        "2026-12-27T11:41:42,000000000+00:00",
        "2026-12-27T12:41:42+0100",
        "12:41:42 pm",
        "11:41:42Z",
        "1798371702",
        "@1798371702",
        "JobStartDate = 1798371702",
    ],
)
def test_pasted_times(zone, text):
    zone(BERLIN)
    assert span_of(moment(text), None, PASTED + 600).since == PASTED


def test_short_forms_of_iso_8601():
    assert moment("2026-12-27") == moment("2026-12-27T00") == PASTED - 42102
    assert moment("2026-12-27T03:00-04:00") == moment("2026-12-27 07:00") == moment("2026-12-27 07")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "is not a time") for text in ("", "1:", ":", "1:2", "13:00 PM", "20261227")),
        *(
            (text, "is not a time")
            for text in ("27/12/26 11:41", "01/02/2026 11:41", "1.2.26 3:00")
        ),
        *((text, "is not a time") for text in ("1798371702000", "Mon 03:00", "03:00 - 04:00")),
        *(
            (text, "is not a time")
            for text in ("03:00 UTC+3", "03:00+99", "0001-01-01", "3:00 2026")
        ),
        ("03:00-04:00", "could be a span"),
        ("03:00:00-04:00", "could be a span"),
        ("2026-12-27 03:00-04:00", "could be a span"),
        ("Mon Dec 27 11:41:42 UTC 2026", "is a Sun"),
        ("Sun Dec 27 11:41:42 IST 2026", r"can mean .* or \+0530"),
        ("Sun Dec 27 11:41:42 XYZ 2026", "unknown zone XYZ"),
        ("10/25/26 02:30:00", r"add \+0100 or \+0200"),
        ("03/29/26 02:30:00", "the clocks change"),
    ],
)
def test_what_is_unclear_is_refused(zone, text, cause):
    zone(BERLIN)
    with pytest.raises(ValueError, match=cause):
        moment(text)
    status, _, errors = cli("replay", f"--since={text}")
    assert (status, errors.count("\n")) == (2, 1)


def test_this_machines_own_abbreviation_is_not_ambiguous(zone):
    zone(CHICAGO)
    assert moment("Sun Dec 27 05:41:42 CST 2026") == PASTED


def test_the_last_such_time_can_be_in_the_hour_that_comes_twice(zone):
    zone(BERLIN)
    span = span_of(moment("02:30"), None, moment("2026-10-25T09:00"))
    assert span.since == moment("2026-10-25T02:30+01:00")


def test_syslogs_year_is_the_nearest():
    span = span_of(moment("Dec 31 23:00:00"), moment("Jan  1 01:00:00"), moment("2027-01-02"))
    assert span == (moment("2026-12-31T23:00"), moment("2027-01-01T01:00"))


@pytest.mark.parametrize(
    ("last", "since", "until", "expected"),
    [
        ("10T22:48", "21:00", "23:00", ("10T21:00", "10T23:00")),
        ("10T22:48", "08:00", "23:00", ("10T08:00", "10T23:00")),
        ("10T22:48", "21:00", None, ("10T21:00", None)),
        ("10T22:48", "22:30", "01:00", ("10T22:30", "11T01:00")),
        ("10T22:48", "23:00", None, ("10T23:00", None)),
        ("10T22:48", None, "21:00", (None, "10T21:00")),
        ("10T22:48", None, "01:00", (None, "11T01:00")),
        ("13T00:00", "03:00", "04:00", ("11T03:00", "11T04:00")),
        ("13T00:00", "22:00", "23:00", ("10T22:00", "10T23:00")),
        ("13T00:00", "21:30", "22:00", ("11T21:30", "11T22:00")),
        ("13T00:00", None, "21:00", (None, "11T21:00")),
    ],
)
def test_times_of_day_in_a_recording_from_2215(last, since, until, expected):
    def at(text):
        return datetime.datetime.fromisoformat(f"2026-06-{text}").timestamp()

    first = at("10T22:15")
    span = span_in_recording(since and moment(since), until and moment(until), first, [at(last)])
    assert span == span_of(*(end and at(end) for end in expected), now=0)


@pytest.mark.parametrize("ends", [("21:00", "23:00"), ("Nov 14 22:00:00", "Nov 14 23:00:00")])
def test_a_span_around_a_file_or_a_pipe_takes_all_of_it(tmp_path, ends):
    (path := tmp_path / "a.rec").write_bytes(recorded()[1])  # from 2023-11-14 22:15 UTC
    flags = ["replay", "--json", "--since", ends[0], "--until", ends[1]]
    out = cli(*flags, path)[1]
    assert [json.loads(line)["SecondsSinceBoot"] for line in out.splitlines()] == [110, 120, 130]
    command = [sys.executable, "-m", "condor_io_hook", *flags, "-"]
    piped = subprocess.run(command, input=path.read_bytes(), capture_output=True)
    assert piped.stdout.decode() == out
