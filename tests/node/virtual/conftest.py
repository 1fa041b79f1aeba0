"""The tests of one module share one machine. After a failure, the rest get a new one."""

import pytest

from tests.node.conftest import FAILED
from tests.node.node import ASK_THE_STARTD, HURRIED_HOOK, Node


@pytest.fixture(scope="module")
def machines():
    running = []
    yield running
    for node in running:
        node.stop()


@pytest.fixture
def node(request, machines):
    """A module may name its HTCONDOR, and have a function that prepares its machine."""
    if not machines:
        version = getattr(request.module, "HTCONDOR", request.config.getoption("--htcondor"))
        machines.append(node := Node(version, cpus=1))
        node.status = ASK_THE_STARTD  # what the collector hears is for the quick node
        node.write("/etc/condor/config.d/11-hurried.conf", HURRIED_HOOK)
        node.write("/etc/condor/config.d/12-no-other-reads.conf", "IO_HOOK_MEASURE = false\n")
        getattr(request.module, "prepare", Node.unpack)(node)
    yield (node := machines[0])
    if request.node.stash.get(FAILED, False):
        machines.pop().stop()
        return
    node.set_disk_speed(1)
    node.run("rm -f /run/go*")
    while node.started:
        node.call(f"systemctl stop {node.started.pop()}")  # which fails if it has ended by itself
    if not getattr(node, "keeps_jobs", False) and node.queue("ProcId"):
        node.clear()
