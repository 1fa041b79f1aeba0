"""The hook is there when a flood comes: on a new startd, and while its helper hangs."""

import time

import pytest

from condor_io_hook.node.publish.ads import literal
from tests.node.node import DEFAULT_INTERVALS, VENV
from tests.node.vm import wait_for

ADMIT = 'IO_HOOK_ADMIT = true\nIO_HOOK_EXEMPT = Owner == "bob"\n'
TAG = "+UsingLotsOfDiskIOPS = true"
HANG = f"""
sed -i 's|^def main(.*|&\\n    while os.path.exists("/run/hang"): __import__("time").sleep(1)|' \\
    {VENV}/lib/*/site-packages/condor_io_hook/condor/config_reader.py
touch /run/hang
"""


def start_anew(node, meanwhile=lambda: None):
    """Stop the startd, and start another with nothing remembered, as after a reboot."""
    node.run("condor_off -fast -startd")
    wait_for(lambda: not node.call("pgrep -x condor_startd").stdout, 90, "the startd's end", 0.5)
    # A shadow whose job was just starting would otherwise wait for it until the lease ends.
    node.call("condor_hold -constraint 'JobStatus == 2' && condor_release -all")
    wait_for(lambda: not node.running(), 90, "the jobs' end", 0.5)
    meanwhile()
    node.run("rm -rf /run/condor/io-hook; condor_on -startd")


def hurried(node, condition):
    """A busy pool's negotiator is always in a cycle."""
    node.run("condor_reschedule")
    return condition()


@pytest.mark.takes(3)
def test_no_job_starts_before_the_first_ad(node):
    # The hook is made late, so that the negotiator surely sees the startd without it.
    script = '#!/bin/sh\nwhile [ -e /run/hang ]; do sleep 0.2; done; exec "$@"\n'
    node.write("/usr/local/bin/late", script, "755")
    late = "STARTD_CRON_IOHOOK_EXECUTABLE = /usr/local/bin/late\nNEGOTIATOR_CYCLE_DELAY = 1\n"
    node.install(f"{ADMIT}{late}NEGOTIATOR_INTERVAL = 1\nIO_HOOK_MAX_HEAVY_JOBS = 2")
    node.submit("read 9000", 40, extra=TAG)
    for _ in range(10):
        start_anew(node, lambda: node.run("touch /run/hang"))
        waited = wait_for(lambda: node.slots("ExecuteIOUpdateTime"), 60, "the new startd", 0.2)
        assert [slot["ExecuteIOUpdateTime"] for slot in waited] == [None]
        node.await_cycles(1)
        node.run("rm /run/hang")
        wait_for(node.running, 60, "a job", 0.5)
        node.await_cycles()
        assert node.running() <= 2
        assert node.slots(constraint="DynamicSlot && ExecuteIOUpdateTime =?= undefined") == []


@pytest.mark.takes(2)
def test_without_the_hooks_program_exempt_jobs_start_at_once_and_others_soon(node):
    node.install(ADMIT)
    missing = "STARTD_CRON_IOHOOK_EXECUTABLE = /no/such/program"
    node.configure(DEFAULT_INTERVALS + missing, "60-default-intervals.conf", hook=False)

    def submit():
        node.submit("sleep 9000", 8, extra=TAG)
        node.submit("sleep 9000", user="bob")

    start_anew(node, submit)
    began = time.monotonic()
    wait_for(lambda: hurried(node, node.running), 45, "the exempt job", 1)
    assert node.running('Owner == "bob"') == 1
    assert node.running() == 1
    node.await_running(9, seconds=120 - (time.monotonic() - began))


@pytest.mark.parametrize("remembers", [True, False])
def test_a_hook_whose_helper_hangs_publishes_and_names_the_cause(node, remembers):
    node.install(ADMIT)
    node.run(HANG + "rm /run/condor/io-hook/config-*" * (not remembers))
    node.configure("IO_HOOK_DRAIN = true", "60-more.conf")  # the hook exits, as its code is new
    assert "cannot read HTCondor's configuration: it takes" in node.value("ExecuteIOProblem")
    assert node.value('member("drain", ExecuteIOEnforcing)') is not remembers
    assert node.value('member("admit", ExecuteIOEnforcing) && ExecuteIODevices =!= undefined')
    node.run("rm /run/hang")
    wait_for(lambda: "cannot read" not in node.value("ExecuteIOProblem"), 60, "the reading", 2)
    assert node.value('member("drain", ExecuteIOEnforcing)') is True


def test_a_flood_is_held_back_while_light_jobs_pass_although_the_helper_hangs(node):
    node.install("IO_HOOK_ADMIT = true")
    node.run(HANG)
    node.configure("IO_HOOK_ADMIT = true")
    node.submit("read 9000", 40)
    node.await_running(1)
    node.submit("sleep 9000", 6, user="bob")
    node.await_running(6, 'Owner == "bob"', 300)
    node.await_sampling(30)
    assert 1 <= node.running('Owner == "alice"') <= 4  # stock HTCondor starts 16
    assert "cannot read HTCondor's configuration" in node.value("ExecuteIOProblem")
    lines = [line for _, line in node.syslog()]
    assert any("exits for a reconfig, since its code has changed" in line for line in lines)
    assert any("goes on with the last knobs" in line for line in lines)


def test_a_reconfig_leaves_no_gap_although_the_configuration_is_slow_to_read(node):
    node.install()
    pid, times = node.hook_pid(), set()
    slow = "include command : /usr/local/bin/slow\nIO_HOOK_DRAIN = true"
    node.write(
        "/usr/local/bin/slow", "#!/bin/sh\ngrep -q python /proc/$PPID/comm && sleep 6; true", "755"
    )
    node.configure(slow, hook=False)

    def has_followed():
        times.add(node.direct("ExecuteIOUpdateTime"))
        return node.direct("size(ExecuteIOEnforcing)")

    wait_for(has_followed, 90, "the new knob", 0.5)
    times = sorted(times)
    assert (node.hook_pid(), len(times) > 3) == (pid, True)
    assert max(b - a for a, b in zip(times, times[1:])) < 2 * 3  # IO_HOOK_INTERVAL


@pytest.mark.takes(3)
def test_no_flood_enters_a_new_startd_with_default_intervals(node):
    node.install(ADMIT)
    node.use_default_intervals()
    node.submit("read 9000", 40)
    for _ in range(3):
        start_anew(node)
        wait_for(lambda: hurried(node, node.running), 180, "a job", 2)
        node.await_sampling(10)
        assert node.running() <= 4  # stock HTCondor starts 16


def test_a_user_with_a_backslash_is_named_as_in_the_job(node):
    node.run("useradd -d /home/ad -m --badname 'AD\\bob'")
    line = "Listed = " + literal(("AD\\bob@localhost",))
    node.write("/usr/local/bin/lists", f"#!/bin/sh\ncat <<'END'\n{line}\nEND\n", "755")
    cron = "STARTD_CRON_JOBLIST = LISTS\nSTARTD_CRON_LISTS_PERIOD = 2\n"
    cron += "STARTD_CRON_LISTS_EXECUTABLE = /usr/local/bin/lists\n"
    node.configure(f"{cron}START = member(TARGET.User, Listed)", hook=False)
    as_bob = "cd /home/ad; setpriv --reuid=$(stat -c %u .) --regid=100 --clear-groups"
    node.run(f"{as_bob} condor_submit", b"executable = /bin/sleep\narguments = 999\nqueue")
    node.await_running(1, seconds=60)
