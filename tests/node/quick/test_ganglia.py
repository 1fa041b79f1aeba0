"""HTCondor's own condor_gangliad, on our file of metrics and the ads of real startds."""

import re

import pytest

from condor_io_hook.admin.install.config_files import SHARE
from condor_io_hook.defences.attributes import DEFENCES
from condor_io_hook.node.publish.attributes import NODE
from tests.node.node import SECOND_STARTD, QuickNode
from tests.node.vm import wait_for

# The unnamed startd has a partitionable slot, SPARE has static ones, and LONE has a single one.
STARTDS = f"""
BASE_CGROUP =
UPDATE_INTERVAL = 2
SLOT_TYPE_1_NAME_PREFIX = realtime
{SECOND_STARTD}
SPARE.NUM_SLOTS_TYPE_1 = 0
SPARE.NUM_SLOTS_TYPE_2 = 11
SPARE.SLOT_TYPE_2 = cpus=1
SPARE.STARTD_RESOURCE_PREFIX = vm
SPARE.START = false
{SECOND_STARTD.replace("SPARE", "LONE").replace("spare", "lone").replace("Spare", "Lone")}
LONE.STARTD_NAME = lone-2
LONE.NUM_CPUS = 1
LONE.NUM_SLOTS_TYPE_1 = 0
LONE.NUM_SLOTS_TYPE_2 = 1
LONE.SLOT_TYPE_2 = cpus=1
LONE.START = false
DC_DAEMON_LIST = + SPARE LONE
"""
# Ganglia's two programs are stood in for. As by default, only hosts that gstat lists get metrics.
GANGLIAD = """
GANGLIAD_METRICS_CONFIG_DIR = /etc/condor/ours
GANGLIAD_INTERVAL = 2
GANGLIA_CONFIG = /dev/null
GANGLIA_GMETRIC = /usr/local/bin/gmetric
GANGLIA_GSTAT_COMMAND = /bin/echo localhost:16
"""
GMETRIC = """#!/bin/sh
IFS='|'; echo "$*" >> /tmp/gmetric.log
"""


@pytest.fixture(scope="module")
def pool(request):
    node = QuickNode(request.config.getoption("--htcondor"), STARTDS)
    try:
        node.install(GANGLIAD + "IO_HOOK_PROTECT = watch")
        node.write("/usr/local/bin/gmetric", GMETRIC, "755")
        node.run("mkdir /etc/condor/ours")
        node.write("/etc/condor/ours/io-hook.ganglia", (SHARE / "io-hook.ganglia").read_text())
        node.submit("sleep 1000")
        slots = 2 + 11 + 1  # with the job's dynamic one
        wait_for(lambda: len(node.slots(constraint="ExecuteIOUpdateTime")) == slots, 120, "the ads")
        yield node
    except AssertionError:
        print(node.last_words())
        raise
    finally:
        node.stop()


def one_round(node, more=""):
    """Run condor_gangliad. Return (host, metric, value) for all that it sends in one round."""
    node.run(f"""
        install -m 666 /dev/null /tmp/gmetric.log
        {more} $(condor_config_val LIBEXEC)/condor_gangliad -f > /dev/null 2>&1 &
        trap "kill $!; wait" EXIT
        until [ $(grep -c StalledMachines /tmp/gmetric.log) -ge 2 ]; do
            [ $SECONDS -lt 40 ] || {{ tail -20 /var/log/condor/GangliadLog; exit 1; }}
            sleep 0.2
        done
    """)
    calls = [
        dict(re.findall(r"--(\w+)[=|]([^|]*)", line))
        for line in node.run("cat /tmp/gmetric.log").splitlines()
    ]
    sent = [
        (call["spoof"].partition(":")[2], call["name"], float(call["value"]))
        for call in calls
        if "name" in call
    ]
    ends = [at for at, (_, name, _) in enumerate(sent) if name == "ExecuteIOStalledMachines"]
    return sent[ends[0] : ends[1]]


@pytest.mark.parametrize("projection", ["false", "true"])
def test_each_startd_sends_its_figures_once_for_its_host(pool, projection):
    first = [slot["Name"] for slot in pool.slots(constraint="SlotID == 1")]
    assert {"realtime1@localhost", "realtime1_1@localhost", "vm1@spare@localhost"} < set(first)
    sent = one_round(pool, f"_CONDOR_GANGLIAD_WANT_PROJECTION={projection}")
    assert {host for host, _, _ in sent} == {"localhost"}
    values = {name: value for _, name, value in sent}
    assert len(values) == len(sent)

    # Which other figures are known changes with this machine's disk: see the next test.
    for name in "ExecuteIOHeavyJobs", "ExecuteIOJobCeiling":
        assert {metric for metric in values if metric.startswith(name)} == {
            name + ending for ending in ("", "_spare", "_lone_2")
        }
    assert values["ExecuteIOSilentMachines"] == 0


def test_a_fresh_ad_sends_all_that_it_knows_and_a_stale_one_counts_as_silent(pool):
    """Copies of a real ad. A named startd with a single slot may have no slot in its name."""
    real = pool.run("condor_status -l -constraint 'Name == \"realtime1@localhost\"'").strip()
    now = pool.now()
    for name, sampled in ("slot1@old@localhost", now - 900), ("stuck@localhost", now + 900):
        changes = f'Name = "{name}"\nExecuteIOState = "Stalled"\nExecuteIOUpdateTime = {sampled}'
        pool.run("condor_advertise UPDATE_STARTD_AD -", f"{real}\n{changes}\n".encode())
    wait_for(lambda: len(pool.slots(constraint='ExecuteIOState == "Stalled"')) == 2, 30, "copies")
    values = {name: value for _, name, value in one_round(pool)}
    figures = [row for row in NODE + DEFENCES if row.type == "real" or row.unit == "jobs"]
    names = [name for row in figures for name in row.names(everything=False)]
    (ad,) = pool.slots(*names, constraint='Name == "stuck@localhost"')
    pool.run(
        "condor_advertise INVALIDATE_STARTD_ADS -",
        b'MyType = "Query"\nTargetType = "Machine"\nRequirements = ExecuteIOState == "Stalled"\n',
    )
    known = {f"{name}_stuck": ad[name] for name in names if ad[name] is not None}
    stuck = {name: value for name, value in values.items() if name.endswith("_stuck")}
    assert "ExecuteIOJobCeiling_stuck" in stuck
    assert stuck == pytest.approx(known, rel=1e-5)  # it sends six digits
    assert [name for name in values if name.endswith("_old")] == []
    assert (values["ExecuteIOStalledMachines"], values["ExecuteIOSilentMachines"]) == (1, 1)
