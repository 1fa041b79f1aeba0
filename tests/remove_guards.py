"""Take each guard of the root code out of a copy, and see that a test fails.

Run it as: python -m tests.remove_guards
"""

import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests import PROJECT

TESTS = [path.relative_to(PROJECT) for path in PROJECT.glob("tests/*/test_guards.py")]
TESTS.append("tests/store/test_device_files.py")
TESTS_FAILED = 1  # pytest's exit status

# A part of the test's name, the file, the guard, and what takes its place.
GUARDS = [
    ("DroppingRoot", "condor/startd.py", "**as_condor(),", ""),
    ("DroppingRoot", "node/read/claims.py", ", **as_condor()", ""),
    ("DroppingRoot", "admin/install/command.py", ", **as_condor()", ""),
    ("DroppingRoot", "common/accounts.py", ', "extra_groups": []', ""),
    ("current_directory", "condor/config.py", " cwd=PACKAGE_HOME,", ""),
    ("working_directory", "node/read/named_paths.py", "cwd=PACKAGE_HOME,", ""),
    ("touches_no_path", "node/live.py", "watch if trusts_condor else ()", "watch"),
    ("can_be_stopped", "common/beats.py", "SIG_UNBLOCK", "SIG_BLOCK"),
    ("Address", "common/accounts.py", " | os.O_NOFOLLOW", ""),
    ("Address", "common/accounts.py", " | os.O_NONBLOCK", ""),
    ("Address", "common/accounts.py", "not stat.S_ISREG(status.st_mode)", "False"),
    ("Address", "common/accounts.py", "status.st_uid not in owners", "False"),
    ("Address", "condor/startd.py", "<[!-;=?-~]+>", ".+"),
    ("Finding", "condor/startd_process.py", "process.uids().real in daemon_uids()", "True"),
    ("Finding", "condor/startd_process.py", "return starters, ", "return "),
    ("Finding", "condor/startd_process.py", "job_around(process.pid), ", ""),
    ("Finding", "condor/startd_process.py", ", pids and len(pids[1].split())", ""),
    (
        "TestState",
        "node/store/state.py",
        "self._read() if trusted else self.kind()",
        "self._read()",
    ),
    ("TestState", "node/store/state.py", " or status.st_uid != os.geteuid()", ""),
    ("draft", "common/atomic.py", " | os.O_NOFOLLOW", ""),
    ("no_device", "common/atomic.py", 'directory == "/dev" or (', "False and ("),
    ("is_no_job", "common/files.py", "follow_symlinks=False", ""),
    ("Writer", "governor/writer.py", "os.O_DIRECTORY | os.O_NOFOLLOW", "os.O_DIRECTORY"),
    ("Writer", "governor/writer.py", "os.fstat(directory).st_ino != place.inode", "False"),
    ("Writer", "governor/writer.py", "mode | os.O_NOFOLLOW", "mode"),
    ("Writer", "governor/writer.py", " | os.O_NONBLOCK", ""),
    ("Writer", "governor/writer.py", "not stat.S_ISREG(status.st_mode) or ", ""),
    ("Writer", "governor/writer.py", " or status.st_uid != os.geteuid()", ""),
    ("Writer", "governor/writer.py", "if any(changes.values()):", "if False:"),
    ("Writer", "governor/writer.py", "entry is None or current not in entry.values", "False"),
    ("Writer", "governor/writer.py", "if _current(place) != value:", "if False:"),
    ("Plan", "governor/plan.py", " and sample.knows_claims(settings.stale_after_s)", ""),
    ("Plan", "governor/plan.py", " and verdict.state != STALLED", ""),
    ("Plan", "governor/plan.py", "_may_limit(claim) and ", ""),
    ("Plan", "governor/plan.py", " and _may_limit(c)", ""),
    ("Plan", "governor/plan.py", " or claim.leaving", ""),
    ("Writer", "governor/writer.py", "place.directory == directory and ", ""),
    ("Writer", "governor/writer.py", ' and _current(place) in set(entry.values) - {""}', ""),
    ("Governor", "governor/loop.py", " if place[:2] not in ended", ""),
    ("Governor", "governor/loop.py", " if s not in self._over", ""),
    ("Governor", "governor/files.py", "os.geteuid() != 0", "False"),
    (
        "Governor",
        "governor/files.py",
        "fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)",
        "pass",
    ),
    ("Governor", "governor/loop.py", "release(writer, status_path)", "pass"),
    ("Governor", "governor/loop.py", "if arguments.dry_run:", "if False:"),
    ("Governor", "governor/loop.py", "c.unusable and ", "False and "),
    ("Governor", "governor/loop.py", "if node.config.unconfirmed and", "if False and"),
    ("Governor", "governor/loop.py", "governor.node.status_path != status_path", "False"),
    ("Governor", "governor/loop.py", "report = self._monitor.step(", "report = 1 / 0 * ("),
    ("DroppingRoot", "node/read/claims.py", "ads = ask_startd(", "ads = 1 / 0 * ask_startd("),
    ("Containers", "node/read/containers.py", "ANY_JOB.match(name) or ", ""),
    ("Containers", "node/read/containers.py", ' or name == ".."', ""),
    ("Containers", "node/read/containers.py", "len(container_id) == 64 and ", ""),
    ("Containers", "node/read/containers.py", " and container_id in name", ""),
    ("Containers", "node/read/starters.py", "_PID{starter}", "_PID.*"),
    ("Containers", "node/read/starters.py", r"HTCJob[\w.-]*", "HTCJob.*"),
    ("Containers", "node/read/starters.py", "words[: words.index(names[0])]", "words"),
    (
        "Containers",
        "node/read/starters.py",
        'os.stat(f"/proc/{pid}").st_uid in daemon_uids()',
        "True",
    ),
    ("shared_parent", "governor/loop.py", "if not parent.shared:", "if True:"),
    ("Pause", "admin/pause.py", "not is_root_or_condor()", "False"),
    ("Pause", "admin/pause.py", "    become_condor()\n", ""),
    ("Pause", "node/store/pause.py", "daemon_uids()", "range(2**32)"),
    ("Pause", "node/store/pause.py", "own_directory(self._directory)", "pass"),
    ("Pause", "node/store/pause.py", " and clock < int(ends[1])", ""),
    ("Pause", "governor/plan.py", "settings.only_watching() if sample.paused_until else ", ""),
    ("Recorder", "node/store/flight_recorder.py", "**as_condor(),", ""),
    ("Recorder", "node/store/segments.py", " | os.O_NOFOLLOW", ""),
    ("last_word", "node/read/governed.py", "abs(clock - status.clock) <= STALE_S", "True"),
    ("Opening", "admin/measure/device.py", "os.O_RDONLY | ", "os.O_RDWR | "),
    ("Opening", "admin/measure/device.py", " | os.O_DIRECT", ""),
    ("Opening", "admin/measure/device.py", "not stat.S_ISBLK(status.st_mode) or ", ""),
    ("Opening", "admin/measure/device.py", " or found != number", ""),
    ("TestBusy", "admin/measure/device.py", "queue <= QUIET_QUEUE and ", ""),
    ("TestBusy", "admin/measure/device.py", " and not held", ""),
    (
        "TestBusy",
        "admin/measure/device.py",
        "if self._others_came(",
        "if False and self._others_came(",
    ),
    ("hung_reader", "admin/measure/stack.py", ", max(0, deadline - time.monotonic()))", ")"),
    ("hung_reader", "admin/measure/stack.py", "os.kill(pid, signal.SIGKILL)", "pass"),
    ("hung_reader", "admin/measure/stack.py", "os.closerange(3, writer + 1024)", "pass"),
    ("TestMeasure", "admin/measure/stack.py", "< QUICKER_THAN_ITS_DISKS *", "< 0 *"),
    ("TestMeasure", "admin/measure/command.py", "os.geteuid() != 0", "False"),
    ("TestMeasure", "admin/measure/command.py", "not stored.may_be_replaced", "False"),
    (
        "TestMeasure",
        "node/store/measured.py",
        "fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)",
        "0",
    ),
    ("DeviceFiles", "node/store/learned.py", "daemon_uids(), **as_condor()", "daemon_uids()"),
    ("DeviceFiles", "node/store/learned.py", "(self._latest), **as_condor()", "(self._latest)"),
    ("DeviceFiles", "common/carrier.py", "os.lstat(directory).st_uid != os.geteuid()", "False"),
    ("trusts", "node/store/measured.py", "read(PATH, OWNERS)", "read(PATH, {os.geteuid()})"),
    ("trusts", "node/store/measured.py", "(COPY, OWNERS,", "(COPY, {os.geteuid()},"),
    ("trusts", "governor/loop.py", ", trusts_condor=False", ""),
]


def status_of_tests(selection, change=None):
    """Run the guards' tests in a copy. `change` is a file, a guard and what takes its place."""
    with tempfile.TemporaryDirectory() as copy:
        for name in "condor_io_hook", "tests", "benchmarks":
            shutil.copytree(PROJECT / name, Path(copy, name))
        if change:
            file, guard, replacement = change
            path = Path(copy, "condor_io_hook", file)
            assert path.read_text().count(guard) == 1, f"{file} does not have {guard!r} once"
            path.write_text(changed := path.read_text().replace(guard, replacement))
            compile(changed, file, "exec")
        command = [sys.executable, "-m", "pytest", "-qx", *TESTS, "-k", selection]
        return subprocess.run(command, cwd=copy, capture_output=True).returncode


def main():
    """The control comes first: a test that fails with every guard in place proves nothing."""
    selections = sorted({guard[0] for guard in GUARDS})
    with ThreadPoolExecutor(2) as pool:
        broken = [s for s, bad in zip(selections, pool.map(status_of_tests, selections)) if bad]
        if broken:
            sys.exit(f"with no guard removed, these tests fail or do not exist: {broken}")
        print(f"control: all {len(selections)} selections of tests pass with no guard removed")
        statuses = pool.map(lambda guard: status_of_tests(guard[0], guard[1:]), GUARDS)
        missed = [guard for guard, status in zip(GUARDS, statuses) if status != TESTS_FAILED]
    for _, file, guard, _ in missed:
        print(f"no test fails without {guard!r} in {file}")
    print(f"{len(GUARDS) - len(missed)} of {len(GUARDS)} removed guards were noticed")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
