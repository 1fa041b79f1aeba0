"""Commands whose output is closed, or whose reader has gone."""

import os
import subprocess
import sys

import pytest

from tests import DATA

RECORDING = str(DATA / "speed-1.rec")


@pytest.mark.parametrize("how", ["", ">&-", ">&- 2>&-"], ids=["reader gone", "closed", "both"])
@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("doctor", 1),
        ("doctor --json", 1),
        ("run --interval=.1", 0),
        ("top --interval=.1", 0),
        (f"replay {RECORDING}", 0),
        ("govern --once --dry-run --interval=.1 --execute /proc", 1),
    ],
    ids=lambda value: str(value)[:13],
)
def test_no_traceback_and_the_same_status(condor_config, how, command, status):
    reader, writer = os.pipe()
    os.close(reader)
    line = f"{sys.executable} -m condor_io_hook {command} {how}"
    done = subprocess.run(line, shell=True, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, b"")
