import contextlib

import pytest

from tests.node.node import Node, QuickNode


def pytest_addoption(parser):
    parser.addoption("--htcondor", choices=("25", "23.9"), default="25", help="which node to boot")


@pytest.fixture
def boot(request):
    """Start fresh nodes, and stop them after the test."""
    nodes = []

    def start(kernel_args="", disk=None):
        nodes.append(Node(request.config.getoption("--htcondor"), kernel_args, disk))
        return nodes[-1]

    yield start
    for node in nodes:
        print((node.work / "console.log").read_text(errors="replace")[-4000:])
        with contextlib.suppress(Exception):  # a test may leave its node unable to answer
            print(*(f"{when % 3600:.0f} {line}" for when, line in node.syslog()[-60:]), sep="\n")
        node.stop()


@pytest.fixture
def node(boot):
    return boot()


@pytest.fixture
def quick_node(request):
    """Real daemons at native speed, without job cgroups."""
    node = QuickNode(request.config.getoption("--htcondor"), "BASE_CGROUP =")
    yield node
    node.stop()
