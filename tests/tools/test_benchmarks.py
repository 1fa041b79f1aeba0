"""The benchmarks and the recorder of floods are run rarely, so a rename could leave them behind."""

import importlib

import pytest

from tests import DATA, PROJECT
from tests.node.recordings import SCENARIOS

RUN_ON_THE_NODE = "many_mounts_inside"


@pytest.mark.parametrize(
    "name", sorted({p.stem for p in PROJECT.glob("benchmarks/*.py")} - {RUN_ON_THE_NODE})
)
def test_each_benchmark_imports_and_says_what_it_is(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__


def test_each_recording_has_its_script():
    """Those that are kept for their format are never made anew."""
    names = {path.stem.removesuffix("-as-root") for path in DATA.glob("*.rec")}
    assert {name for name in names if "-format-" not in name} == SCENARIOS.keys()
