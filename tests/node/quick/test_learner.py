"""The access point's part on real daemons: figures for every job, the learner, and its faults."""

import csv
import time

import pytest

from condor_io_hook.access_point.learner.passes import LEAST_PAUSE_S
from tests.node.access_point import (
    LEARN,
    RECOMMENDED,
    add_past,
    await_told,
    command,
    install_role,
    learner_pid,
    restart_schedd,
    submit_dag,
    switch,
    told,
)
from tests.node.node import as_user, killing
from tests.node.vm import wait_for

KINDS = "$(condor_config_val SPOOL)/io-hook/kinds"
NEVER = "requirements = false"


@pytest.fixture
def site():
    return RECOMMENDED


@pytest.fixture
def node(node):
    node.unpack()
    return node


def learners_findings(node):
    return [line for line in node.doctor()[1] if line.startswith("learner")]


@pytest.mark.takes(3)
def test_a_dags_kinds_are_learned_from_the_nodes_and_told_to_its_next_run(node):
    node.short_intervals = False
    node.install("UPDATE_INTERVAL = 300\nNUM_CPUS = 28\nIO_HOOK_DRAIN = true", restart=True)
    node.set_disk_speed(100)
    install_role(node)
    node.run("for name in align plot; do ln -s load /usr/local/bin/$name; done")
    # In the middle of a step: near its edge, a slow start would rightly leave it at the one below.
    heavy = node.submit("read 65 190", 8, extra="executable = /usr/local/bin/align")
    node.await_running(8)
    # Only a run that ends soon after an update teaches "light", and that is about one in three.
    submit_dag(node, "first", {f"plot_{n}": f"sleep {30 + n}" for n in range(20)})
    waiting = node.submit("read 1", 2, extra=f"executable = /usr/local/bin/align\n{NEVER}")
    await_told(node, waiting, 128, seconds=60)
    assert node.running(f"ClusterId == {heavy}") == 8  # so it was learned through the collector

    wait_for(lambda: len(node.queue("ProcId", tool="condor_history")) == 29, 120, "the ends", 2)
    whole = f"ClusterId != {heavy} && JobIOMeasuredUsage >= 0.9 * ActivationExecutionDuration"
    assert node.queue("ProcId", constraint=whole, tool="condor_history")
    names = "ClusterId", "JobIOMeasuredUsage", "JobIORequestsUsage", "JobIOBytesUsage"
    jobs = node.queue(*names, constraint="JobUniverse == 5", tool="condor_history")
    for job in jobs:
        cluster, seconds, requests, size = job.values()
        assert (seconds > 10, size) == (True, 4096 * requests)
        assert requests / seconds == pytest.approx(190 * (cluster == heavy), abs=30)
    too_short = node.submit("spin 0")
    wait_for(lambda: not told(node, too_short), 60, "a short job", 0.5)
    assert "SlotEval" not in node.run("condor_history -long; condor_status -long")
    node.run("condor_off -fast -negotiator")
    submit_dag(node, "second", {"plot_7": "sleep 25"})
    wait_for(lambda: node.queue("ProcId", constraint="ExpectedIOPS =?= 0"), 45, "a light job", 1)

    kinds = command(node, "workloads --mine --limit 2")["Kinds"]
    assert [(k["Program"], k["Jobs"], k["JobsWithFigures"], k["Batches"]) for k in kinds] == [
        ("align read", 8, 8, []),
        ("load sleep", 20, 20, ["first.dag"]),
    ]
    assert kinds[0]["Bytes"] == sum(j["JobIOBytesUsage"] for j in jobs if j["ClusterId"] == heavy)


def test_it_edits_only_what_is_its_own_and_only_when_switched_on(node):
    add_past(node, "load reads", 200, bandwidth=50 << 20)
    add_past(node, "load sleep", 0)
    odd = '+JobBatchName = "=1+1"\nenvironment = "A=\'""\'"'
    plain = node.submit("reads 5", 3, extra=f"{NEVER}\n{odd}")
    mixed = node.submit(
        "$CHOICE(n, both) 5", 4, extra=f"{NEVER}\nn = $(Process) % 2\nboth = reads,sleep"
    )
    stated = node.submit("reads 5", extra=f"{NEVER}\n+ExpectedIOPS = 7")
    tagged = node.submit("reads 5", extra=f"{NEVER}\n+UsingLotsOfDiskIOPS = true")
    bobs = node.submit("reads 5", user="bob", extra=NEVER)
    late = node.submit("reads 5", 50, extra=f"{NEVER}\nmax_materialize = 2")
    install_role(node, "")
    wait_for(lambda: told(node, late), 30, "materialised jobs", 0.5)
    would = command(node, "learn --dry-run", "bob")["Kinds"]
    assert "is off" in node.run("condor-io-hook learn --dry-run")
    assert (would[0]["ExpectedIOPS"], [kind["JobsToEdit"] for kind in would]) == (128, [7, 2, 0, 0])
    wait_for(lambda: learner_pid(node), 30, "the learner", 0.5)
    time.sleep(2)
    assert told(node, plain) == {None}

    switch(node, 'io_hook_learn = "Yes"')
    await_told(node, plain, 128)
    await_told(node, mixed, 128, 0)
    assert [told(node, c) for c in (stated, tagged, bobs, late)] == [{7}, {None}, {None}, {128}]
    said = " ".join(node.run(as_user("alice", f"condor-io-hook job {plain}.0")).split())
    assert "128 IOPS and 34 MB/s while the disk" in said and "load reads (900" in said
    assert learners_findings(node) == []

    node.run(f"kill -STOP {(pid := learner_pid(node))}; condor_rm {late}.0 {late}.1")
    later = f"ClusterId == {late} && ProcId == 3 && ExpectedIOPS == 128"
    wait_for(lambda: node.queue("ProcId", constraint=later), 30, "the cluster's next jobs", 0.5)
    node.run(as_user("alice", f"condor_qedit {plain}.1 ExpectedIOPS 3"))
    node.run(as_user("alice", f"condor_qedit {late}.2 ExpectedIOPS 3"))
    add_past(node, "load reads", 2000, count=10)
    node.run(f"kill -CONT {pid}")
    await_told(node, plain, 1024, 3)
    await_told(node, late, 1024, 3)

    switch(node, "IO_HOOK_LEARN = false")
    wait_for(lambda: learner_pid(node) != pid, 30, "the learner's end", 0.5)
    assert b"as root" in node.call(as_user("bob", "condor-io-hook learn --undo")).stderr
    node.run("condor-io-hook learn --undo")
    assert [told(node, c) for c in (plain, mixed, stated)] == [{None, 3}, {None}, {7}]


def test_no_fault_of_the_learner_keeps_a_job_from_running(node, request):
    add_past(node, "load sleep", 100)
    install_role(node)

    def a_job_runs():
        cluster = node.submit("sleep 0")
        wait_for(lambda: not told(node, cluster), 60, "a job's run", 0.5)

    def restart(script):
        node.run(killing(pid := learner_pid(node), script))
        wait_for(lambda: learner_pid(node) not in (None, pid), 30, "the next learner", 0.5)

    wait_for(lambda: not node.call(f"test -s {KINDS}").returncode, 45, "the file", 0.5)
    node.run(f"kill -STOP {learner_pid(node)}")
    a_job_runs()
    restart("rm $(condor_config_val HISTORY)")  # so only the file knows the kind
    await_told(node, node.submit("sleep 9", extra=NEVER), 64)

    restart(f"echo 'condor-io-hook kinds 99 0' > {KINDS}")
    wait_for(lambda: "newer release" in "".join(learners_findings(node)), 30, "doctor's word", 1)
    restart(f"echo nonsense > {KINDS}")
    a_job_runs()

    # A hung collector hangs the schedd of 23.9, also without a learner. There it is only dead.
    can_hang = request.config.getoption("--htcondor") != "23.9"
    node.run("pkill -STOP -x condor_collecto" if can_hang else "condor_off -fast -collector")
    add_past(node, "load spin", 30)
    await_told(node, node.submit("spin 9", extra=NEVER), 16, seconds=60)
    node.run("pkill -CONT -x condor_collecto" if can_hang else "condor_on -collector")
    wait_for(lambda: not node.call(f"grep -q spin {KINDS}").returncode, 30, "a mended file", 1)
    assert node.run(f"cat {KINDS}.damaged") == "nonsense\n"


def test_a_users_text_stays_text_and_reaches_no_other_users_jobs(node):
    add_past(node, "load reads", 200, user="bob")
    add_past(node, "=cmd|'x'!A1", 50)
    install_role(node, LEARN)
    nasty = [
        '+Args = "\\" || true || \\""',
        '+pegasus_wf_xformation = "x\\nbob@localhost"',
        "+DAGNodeName = strcat(Owner, [a = {1, 2}].a[0])",
        '+JobMaterializeDate = real("INF")',
        "+ExpectedIOLearned = [a = [b = 1]]",
    ]
    clusters = [node.submit("reads 5", extra=f"{NEVER}\n{line}") for line in nasty]
    await_told(node, node.submit("reads 5", user="bob", extra=NEVER), 128)
    time.sleep(4)
    assert [told(node, cluster) for cluster in clusters] == [{None}] * len(nasty)
    assert len(command(node, "learn --dry-run")["Kinds"]) >= 3
    rows = csv.DictReader(node.run(as_user("bob", "condor-io-hook workloads --csv")).splitlines())
    assert [row["Program"] for row in rows] == ["load reads", "'=cmd|'x'!A1"]


def test_doctor_names_each_reason_why_nothing_is_learned(node):
    def says_only(words, config):
        switch(node, config)
        wait_for(lambda: [words in line for line in learners_findings(node)] == [True], 30, words)

    says_only("is not installed", LEARN)
    node.run("condor-io-hook install --role schedd")
    says_only("neither true nor false", "IO_HOOK_LEARN = ture")
    says_only("line 2 erases the learner", f"{LEARN}\nSCHEDD_CRON_JOBLIST =")
    says_only("condor_restart -fast -schedd", LEARN)

    node.submit("sleep 900")
    wait_for(lambda: node.call("pgrep -x load").stdout, 60, "a job", 0.5)
    job = node.run("pgrep -x load")
    restart_schedd(node)
    wait_for(lambda: not learners_findings(node), 30, "a learner", 1)
    wait_for(lambda: node.queue("ProcId", constraint="NumShadowStarts == 2"), 60, "its job", 1)
    time.sleep(3)
    assert (node.run("pgrep -x load"), node.running()) == (job, 1)


SECOND_SCHEDD = """
SECOND = $(SCHEDD)
SECOND_ARGS = -local-name SECOND
SECOND.SCHEDD_NAME = second
SECOND.SCHEDD_LOG = $(LOG)/SecondLog
SECOND.SPOOL = /var/spool/second
SECOND.HISTORY = /var/spool/second/history
DAEMON_LIST = $(DAEMON_LIST) SECOND
DC_DAEMON_LIST = + SECOND
SECOND.IO_HOOK_LEARN = true
"""
OWN_FILES = {
    "with an address file": "SECOND.SCHEDD_ADDRESS_FILE = $(LOG)/.second_address\n",
    "without one": "",
}


@pytest.mark.parametrize("files", OWN_FILES)
def test_a_second_schedds_learner_edits_its_own_queue_and_follows_its_reconfig(node, files):
    """Only the second one learns. The first leaves its ad where both would look for it."""
    second = "-name second@localhost"
    add_past(node, "load reads", 200)
    node.run("""
        install -d -o condor -g condor /var/spool/second; condor-io-hook install --role schedd
        mv $(condor_config_val HISTORY) /var/spool/second/history
    """)
    site = (
        SECOND_SCHEDD + OWN_FILES[files] + "SECOND.SCHEDD_DAEMON_AD_FILE = /tmp/unknown-to-tools\n"
    )
    node.configure(site, "70-second.conf", restart=True, hook=False)
    wait_for(lambda: not node.call(f"condor_q {second}").returncode, 60, "the second schedd")

    def seconds_jobs():
        jobs = node.queue("ProcId", "ExpectedIOPS", tool=f"condor_q -allusers {second}")
        return [job["ExpectedIOPS"] for job in jobs]

    firsts = node.submit("reads 5", extra=NEVER)
    node.submit("reads 5", extra=NEVER, flags=second)
    wait_for(lambda: seconds_jobs() == [128], 60, "the second learner's edit")
    assert told(node, firsts) == {None}

    learners = "pgrep -P $(pgrep -f '[l]ocal-name SECOND') -f 'io.hook learn'"
    learner = node.run(learners)
    node.write("/etc/condor/config.d/70-second.conf", f"{site}SECOND.IO_HOOK_LEARN = false\n")
    node.run("pkill -HUP -f '[l]ocal-name SECOND'")
    wait_for(lambda: node.call(learners).stdout not in (b"", learner.encode()), 60, "the next one")
    node.submit("reads 5", extra=NEVER, flags=second)
    time.sleep(3 * LEAST_PAUSE_S)
    assert (seconds_jobs(), told(node, firsts)) == ([128, None], {None})
