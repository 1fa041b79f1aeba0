"""The defences on real daemons. The flood itself is in benchmarks/flood.py."""

import pytest

from tests.node.node import RUNTIME_CONFIG
from tests.node.vm import wait_for

TAG = "+UsingLotsOfDiskIOPS = true"
ALL_ON = "IO_HOOK_ADMIT = Yes\nIO_HOOK_EVICT = TRUE\nIO_HOOK_DRAIN = on\n"
QUICK_EVICTION = """
IO_HOOK_EVICT = true
IO_HOOK_EVICT_AFTER = 20
IO_HOOK_EVICT_PAUSE = 25
IO_HOOK_EXEMPT = TARGET.Precious =?= true
MAXJOBRETIREMENTTIME = 86400
WANT_SUSPEND = true
"""
TRANSFORMS = "condor_config_val -schedd JOB_TRANSFORM_NAMES"
PARALLEL = """
DedicatedScheduler = "DedicatedScheduler@$(FULL_HOSTNAME)"
STARTD_ATTRS = $(STARTD_ATTRS) DedicatedScheduler
"""


def test_admission_starts_a_parallel_job_and_obeys_rset(node):
    admit = "IO_HOOK_ADMIT = true\nIO_HOOK_MAX_HEAVY_JOBS = 1"
    node.install(RUNTIME_CONFIG + PARALLEL + admit, restart=True)
    parallel = node.submit("sleep 9000", user="bob", extra="universe = parallel\nmachine_count = 8")
    wait_for(lambda: len(node.slots(constraint="JobStart > 0")) == 8, 300, "8 parts running", 5)
    node.run(f"condor_rm {parallel}")

    def heavy_jobs_after_two_more():
        node.submit("read 9000", 2, extra=TAG)
        node.await_running(1, "UsingLotsOfDiskIOPS")
        node.await_cycles(4)
        return node.running("UsingLotsOfDiskIOPS")

    assert heavy_jobs_after_two_more() == 1
    node.rset("IO_HOOK_ADMIT = false")
    assert node.value("ExecuteIOEnforcing") is None
    assert any("the startd has IO_HOOK_ADMIT = false" in line for line in node.doctor()[1])
    node.await_running(2, "UsingLotsOfDiskIOPS")
    node.rset("IO_HOOK_ADMIT = true")
    assert heavy_jobs_after_two_more() == 2


@pytest.mark.takes(2)
@pytest.mark.parametrize("file", ["60-before.conf", "99-later.conf"])
def test_our_victim_goes_back_to_the_queue_where_the_site_holds_what_it_preempts(node, file):
    site = "PREEMPT = TARGET.TooBig =?= true // the site's own\nSTART = $(NOT_SET)\n"
    holds = 'WANT_HOLD = $(PREEMPT)\nWANT_HOLD_REASON = "too big"'
    node.configure(holds, file, hook=False)
    node.install(QUICK_EVICTION + site)
    node.submit("read 9000", 6)
    evicted = wait_for(node.evicted, 400, "an eviction", 5)
    (job,) = node.queue(
        "JobStatus", "JobIOEvictionUsage", constraint=f"ProcId == {evicted[0]['ProcId']}"
    )
    assert job["JobStatus"] == 1
    assert "overloaded its scratch disk" in job["JobIOEvictionUsage"]

    node.configure(QUICK_EVICTION + site + "WANT_SUSPEND = false\nMAXJOBRETIREMENTTIME = 0")
    node.submit("sleep 9000", user="bob", extra="+TooBig = true")
    held = wait_for(lambda: node.queue("HoldReason", constraint="JobStatus == 5"), 120, "a hold", 3)
    assert ["too big" in job["HoldReason"] for job in held] == [True]


@pytest.mark.takes(6)
def test_jobs_that_turn_heavy_are_evicted_until_the_overload_ends(node):
    startd = node.startd_pid()
    node.install("IO_HOOK_ADMIT = true\nIO_HOOK_MIN_HEAVY_JOBS = 2\n" + QUICK_EVICTION)
    node.submit("await_file then read 9000", 1, extra="+Precious = true")
    culprits = node.submit("await_file then read 9000", 5)
    node.submit("read 9000 1", 2, user="bob")
    node.await_running(8, seconds=300)
    node.await_sampling(25)  # all have passed their trial
    node.run("touch /run/go")
    node.await_state("Overloaded", 90)
    node.await_state("Busy", 400)
    node.await_sampling(45)
    evicted = node.evicted()
    reasons = node.queue("JobIOEvictionUsage", "NumJobStarts", constraint="JobStatus == 1")
    print(*node.syslog(), *reasons, sep="\n")
    assert node.states()[-1][1] == "Busy"
    assert {job["ClusterId"] for job in evicted} == {culprits}
    assert len(evicted) == len(reasons) in (1, 2, 3)  # and none has come back
    assert all("overloaded its scratch disk" in job["JobIOEvictionUsage"] for job in reasons)
    assert node.startd_pid() == startd


@pytest.mark.takes(3)
def test_an_outside_load_evicts_nobody_and_a_site_may_hold_instead(node):
    node.install(QUICK_EVICTION + "IO_HOOK_EVICT_HOLD = true")
    node.submit("read 9000", 2)
    node.await_running(2)
    for number in range(14):
        node.background(f"outside{number}", "load read 9000")
    node.await_state("Overloaded", 90)
    node.await_sampling(3 * 20)  # IO_HOOK_EVICT_AFTER
    assert node.evicted() == []
    assert "outside HTCondor" in node.value("ExecuteIOReason")

    node.stop_background("outside*")
    node.submit("read 9000", 4)
    held = wait_for(
        lambda: node.queue("HoldReason", "HoldReasonSubCode", constraint="JobStatus == 5"),
        240,
        "a hold",
        5,
    )
    print(held)
    assert len(held) == 1
    assert "overloaded its scratch disk" in held[0]["HoldReason"]
    assert held[0]["HoldReasonSubCode"] == 4746


@pytest.mark.takes(2)
def test_admission_one_autocluster_and_a_stopped_hook(node):
    node.install(ALL_ON + 'IO_HOOK_EXEMPT = Owner == "root"\nIO_HOOK_MAX_HEAVY_JOBS = 2')
    assert node.doctor() == (0, [])
    node.submit("read 9000", 1000, extra=TAG)
    node.await_running(2)
    node.await_cycles(4)
    assert node.running() == 2
    assert (
        len(
            {
                job["AutoClusterId"]
                for job in node.queue("AutoClusterId", constraint="JobStatus == 1")
            }
        )
        == 1
    )
    assert len(node.run("condor_q -autocluster -af AutoClusterId").split()) == 1

    node.run(f"kill -STOP {node.hook_pid()}")
    node.await_running(16, seconds=200)


SITE_4 = """
SiteName = "grid"
STARTD_ATTRS = SiteName
START = TARGET.Unwelcome =!= true
MachineMaxVacateTime = 300
CGROUP_MEMORY_LIMIT_POLICY = custom
CGROUP_HARD_MEMORY_LIMIT_EXPR = 2 * Memory
SLOT_TYPE_2 = 100%
SLOT_TYPE_2_PARTITIONABLE = true
SLOT_TYPE_2_BACKFILL = true
NUM_SLOTS_TYPE_2 = 1
SLOT_TYPE_2_START = TARGET.BackfillJob
SLOT_TYPE_2_PREEMPT = size(ResourceConflict ?: "") > 0
ENABLE_STARTD_DAEMON_AD = true
"""


def test_a_grid_sites_own_policy_and_backfill_slot(node):
    node.configure(SITE_4, restart=True, hook=False)
    node.install(SITE_4 + ALL_ON + "IO_HOOK_MAX_HEAVY_JOBS = 1")
    node.submit("read 9000", 4, extra=TAG + "\nrequirements = SlotID == 1")
    node.submit("sleep 9000", 1, user="bob", extra="+Unwelcome = true")
    backfill = node.submit(
        "sleep 9000",
        1,
        user="bob",
        extra="+BackfillJob = true\nrequest_cpus = 12\nrequirements = SlotID == 2",
    )
    node.await_running(1, f"ClusterId == {backfill}")
    node.await_cycles(4)
    assert [job["ClusterId"] for job in node.queue("ClusterId", constraint="JobStatus == 2")] == [
        1,
        backfill,
    ]
    assert node.value("SiteName") == "grid"
    assert (
        node.run("condor_status -any -constraint 'MyType == \"StartD\"' -af ExecuteIODevices")
        == "vdb\n"
    )
    node.submit("sleep 9000", 1, user="bob", extra="request_cpus = 8\nrequirements = SlotID == 1")
    wait_for(lambda: not node.running(f"ClusterId == {backfill}"), 120, "the site's own PREEMPT", 3)

    node.configure("START = true", name="99-later.conf")
    assert any(
        "START of slot1 lacks" in line and "99-later.conf" in line for line in node.doctor()[1]
    )
    assert "START lacks our policy" in node.value("ExecuteIOProblem")


SITE_5 = """
SLOT_TYPE_1 = 50%
SLOT_TYPE_1_NAME_PREFIX = realtime
SLOT_TYPE_1_START = TARGET.RealTime =?= true
SLOT_TYPE_2 = 50%
SLOT_TYPE_2_PARTITIONABLE = true
NUM_SLOTS_TYPE_2 = 1
SLOT_TYPE_2_START = TARGET.RealTime =!= true
SLOT_TYPE_2_PREEMPT = TARGET.Unwanted =?= true
WANT_SUSPEND = false
MAXJOBRETIREMENTTIME = 0
"""


@pytest.mark.takes(3)
def test_real_time_jobs_are_never_held_back_or_evicted(node):
    node.configure(SITE_5, restart=True, hook=False)
    exempt = 'IO_HOOK_EXEMPT = regexp("^realtime", Name)\nIO_HOOK_MAX_HEAVY_JOBS = 1'
    node.install(ALL_ON + QUICK_EVICTION + SITE_5 + exempt)
    assert node.doctor() == (0, [])
    unwanted = node.submit("sleep 9000", user="bob", extra="+Unwanted = true")
    wait_for(lambda: node.evicted(), 90, "the site's own PREEMPT", 3)
    node.run(f"condor_rm {unwanted}")
    batch = node.submit("read 9000", 4, extra=TAG)
    node.await_running(1)
    real_time = node.submit("await_file then read 9000", 8, extra=TAG + "\n+RealTime = true")
    node.await_running(8, f"ClusterId == {real_time}", 90)
    node.run("touch /run/go")
    node.await_state("Overloaded", 90)
    node.await_sampling(3 * 20)  # IO_HOOK_EVICT_AFTER
    assert node.value("ExecuteIOExemptJobs") == 8
    assert node.running(f"ClusterId == {batch}") <= 1
    assert real_time not in {job["ClusterId"] for job in node.evicted()}


def test_the_schedds_transforms(node):
    node.unpack()
    node.run("condor-io-hook install --role schedd; cp /usr/local/bin/load /usr/local/bin/bwa")
    node.configure(
        "IO_HOOK_TAG_USERS = carol, bob\nIO_HOOK_TAG_COMMANDS = bwa", "70-site.conf", hook=False
    )
    wait_for(lambda: b"IOHookTag" in node.call(TRANSFORMS).stdout, 30, "the schedd's reconfig")
    node.submit("sleep 9000", 2, user="bob")
    node.submit("sleep 9000", 6, extra="+MaxOwnJobsPerMachine = 3")
    node.submit(
        "sleep 9000",
        extra='+MaxOwnJobsPerMachine = "few"\nexecutable = /usr/local/bin/bwa\nhold = true',
    )
    node.await_running(5)
    node.await_cycles(4)
    assert node.running('Owner == "alice"') == 3
    tags = node.queue("UsingLotsOfDiskIOPS", constraint="ProcId == 0")
    assert [job["UsingLotsOfDiskIOPS"] for job in tags] == [True, None, True]
    node.run("condor_release 3")
    node.await_running(1, "ClusterId == 3", 60)


@pytest.mark.takes(3)
def test_draining_and_the_defrag_recipe(node):
    node.unpack()
    node.write("/etc/condor/config.d/30-mine.conf", "DC_DAEMON_LIST = +MINE\n")
    node.run("condor-io-hook install --role manager")
    assert node.run("condor_config_val DC_DAEMON_LIST") == "+MINE\n"
    quick = "IO_DEFRAG.DEFRAG_INTERVAL = 10\nIO_DEFRAG.DEFRAG_DRAINING_MACHINES_PER_HOUR = 720"
    node.configure(quick + "\nDEFRAG_DRAINING_START_EXPR = true", "70-quick.conf", hook=False)
    node.install("IO_HOOK_DRAIN = true\nMAXJOBRETIREMENTTIME = 9000\nMachineMaxVacateTime = 40")
    # The drain ends with the job, so one that went at the first signal would leave nothing to see.
    node.submit("sleep 9000", extra="max_job_retirement_time = 9000\nkill_sig = SIGCONT")
    # The queue says Running earlier, while the starter still needs to write to the disk.
    node.await_processes()

    node.run("grep 'Started DaemonCore process.*condor_defrag' /var/log/condor/MasterLog")
    node.remount_scratch("ro")
    node.await_state("Stalled", 30)
    waiting = f"ClusterId == {node.submit('sleep 9000', user='bob')}"
    wait_for(lambda: "io_hook" in (node.value("DrainReason") or ""), 90, "our drain", 3)
    assert node.value("Requirements") is False
    wait_for(lambda: not node.running(), 90, "the job to go, in spite of its retirement time", 3)
    assert node.queue("NumShadowStarts", constraint=waiting) == [{"NumShadowStarts": None}]
    node.remount_scratch("rw")
    node.await_running(1, waiting)

    node.run("condor_drain slot1@localhost")
    node.await_sampling(3 * 10)  # DEFRAG_INTERVAL
    assert node.value("Draining") is True
