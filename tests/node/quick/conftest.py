import itertools

import pytest

from tests.node.node import QuickNode


@pytest.fixture
def site():
    """The configuration with which the node's daemons start. A module can have its own."""
    return ""


@pytest.fixture
def node(request, site):
    node = QuickNode(request.config.getoption("--htcondor"), site)
    yield node
    node.stop()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Each worker is handed two tests at first, so one of the longest goes with a short one."""
    count = min(getattr(config, "workerinput", {}).get("workercount", 0), len(items) // 2)
    longest, shortest = items[:count], items[len(items) - count :]
    items[:] = [*itertools.chain(*zip(longest, shortest)), *items[count : len(items) - count]]
