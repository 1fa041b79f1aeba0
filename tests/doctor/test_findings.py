"""What doctor finds, and the fixes that it gives."""

import json
import subprocess
import sys

from condor_io_hook.doctor.cpu import missing_cpu
from condor_io_hook.sample import Detail
from tests.loads import Machine


def program(*arguments):
    command = [sys.executable, "-m", "condor_io_hook", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=30)


def test_doctor_gives_a_fix_for_every_fault(condor_config):
    condor_config("IO_HOOK_INTERVAL = soon\nIO_HOOK_PUBLISHALL = 1\nBASE_CGROUP =")
    done = program("doctor", "--json")
    faults = [f for f in json.loads(done.stdout)["Findings"] if f["Level"] != "ok"]
    assert done.returncode == 1
    assert all(fault["Fix"] for fault in faults)
    for cause in "= soon", "IO_HOOK_PUBLISH_ALL?", "BASE_CGROUP is", "no startd", "hook install":
        assert cause in str(faults)


def test_a_jobs_own_cpu_limit_is_not_contention():
    machine = Machine()
    for step in 0, 1:
        detail = Detail(2, step * 500_000, {"cpu some": step * 8_800_000}, cpu_limit=0.05)
        machine.extra = {"details": {"slot1_1@node": detail}}
        machine.run(10, {1: 0}, 1)
    summary, job = missing_cpu(machine.report, [], cores=8)
    assert summary.level == "ok"
    assert "its own cpu.max" in job.text
