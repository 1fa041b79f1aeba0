"""The checked-in files that are made from the code."""

import pytest

from condor_io_hook.condor.bindings import classad
from tests import PROJECT
from tools import ganglia_file
from tools.generate import FILES


@pytest.mark.parametrize("name", FILES)
def test_it_is_current(name):
    if name.endswith("dashboard.json"):
        pytest.importorskip("grafana_foundation_sdk")
    assert (PROJECT / name).read_text() == FILES[name](), "run: python -m tools.generate"


def test_the_ganglia_file_parses():
    ads = classad.parseAds(ganglia_file.text().partition("\n")[2])
    assert "ExecuteIOPS15" in [str(ad.lookup("Value")) for ad in ads]
