"""What we print, read back by HTCondor's own parser."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_io_hook import __version__
from condor_io_hook.condor.bindings import classad
from condor_io_hook.node.publish.ads import literal
from tests import PROJECT
from tests.trees import io_line


def test_the_whole_ad(tree):
    """REFRESH=1 stores today's output as the expected one."""
    for step in range(2):
        io = io_line(reads=900 * step, writes=100 * step)
        tree.job(1, io)
        tree.parent(io, cpu_s=15 * step, stalled_us=4 * 10**6 * step)
        tree.disk("sdf", 1200 * step, wait=6000 * step, queue=6000 * step, busy=5000 * step)
        tree.host_cpu(20 * step)
        tree.snap()
    text = tree.replay().replace(__version__, "VERSION")
    expected = PROJECT / "tests/data/one_job.ad"
    if os.environ.get("REFRESH"):
        expected.write_text(text)
    assert text == expected.read_text()
    node_ad = text.partition("\n- ")[0]
    assert len(classad.parseOne(node_ad)) == len(node_ad.splitlines())
    assert len(node_ad.splitlines()) <= 55 and len(node_ad) <= 1700


@given(st.text(st.sampled_from('a"\\\n\r-;=[]$( é\x1b\udcff'), max_size=600))
def test_text_stays_one_string(text):
    line = f"A = {literal(text)}"
    assert len(line.splitlines()) == 1
    for ad in classad.parseOne(f"{line}\nB = 1\n"), classad.ClassAd(f"[{line}; B = 1]"):
        assert sorted(ad.keys()) == ["A", "B"]
        assert all(got in (want, "?") for got, want in zip(ad["A"][:100], text))


@pytest.mark.parametrize("value", [0.0, 1e-9, 100.0, 1e21])
def test_reals_have_a_point(value):
    assert "." in literal(value)
    assert classad.ExprTree(literal(value)).eval() == pytest.approx(value, abs=1e-3)
