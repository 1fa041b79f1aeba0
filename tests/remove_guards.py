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
    ("DroppingRoot", "condor/claims.py", ", **as_condor()", ""),
    ("DroppingRoot", "cli/install.py", ", **as_condor()", ""),
    ("DroppingRoot", "kernel/accounts.py", ', "extra_groups": []', ""),
    ("current_directory", "condor/config.py", " cwd=PACKAGE_HOME,", ""),
    ("working_directory", "kernel/named_paths.py", "cwd=PACKAGE_HOME,", ""),
    ("touches_no_path", "cli/live.py", "watch if trusts_condor else ()", "watch"),
    ("can_be_stopped", "cli/live.py", "SIG_UNBLOCK", "SIG_BLOCK"),
    ("Address", "kernel/accounts.py", " | os.O_NOFOLLOW", ""),
    ("Address", "kernel/accounts.py", " | os.O_NONBLOCK", ""),
    ("Address", "kernel/accounts.py", "not stat.S_ISREG(status.st_mode)", "False"),
    ("Address", "kernel/accounts.py", "status.st_uid not in owners", "False"),
    ("Address", "condor/startd.py", "<[!-;=?-~]+>", ".+"),
    ("Finding", "condor/startd_process.py", "process.uids().real in daemon_uids()", "True"),
    ("Finding", "condor/startd_process.py", "return starters, ", "return "),
    ("Finding", "condor/startd_process.py", "job_around(process.pid), ", ""),
    ("Finding", "condor/startd_process.py", ", pids and len(pids[1].split())", ""),
    ("TestState", "store/state.py", "self._read() if trusted else Monitor()", "self._read()"),
    ("TestState", "store/state.py", " or status.st_uid != os.geteuid()", ""),
    ("draft", "store/atomic.py", " | os.O_NOFOLLOW", ""),
    ("no_device", "store/atomic.py", 'directory == "/dev" or (', "False and ("),
    ("is_no_job", "kernel/files.py", "follow_symlinks=False", ""),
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
    ("Governor", "cli/govern.py", " if place[:2] not in ended", ""),
    ("Governor", "cli/govern.py", " if s not in self._over", ""),
    ("Governor", "store/governor_files.py", "os.geteuid() != 0", "False"),
    (
        "Governor",
        "store/governor_files.py",
        "fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)",
        "pass",
    ),
    ("Governor", "cli/govern.py", "release(writer, status_path)", "pass"),
    ("Governor", "cli/govern.py", "if arguments.dry_run:", "if False:"),
    ("Governor", "cli/govern.py", "c.unusable and ", "False and "),
    ("Governor", "cli/govern.py", "if node.config.unconfirmed and", "if False and"),
    ("Governor", "cli/govern.py", "governor.node.status_path != status_path", "False"),
    ("Governor", "cli/govern.py", "report = self._monitor.step(", "report = 1 / 0 * ("),
    ("DroppingRoot", "condor/claims.py", "ads = ask_startd(", "ads = 1 / 0 * ask_startd("),
    ("Containers", "kernel/containers.py", "ANY_JOB.match(name) or ", ""),
    ("Containers", "kernel/containers.py", ' or name == ".."', ""),
    ("Containers", "kernel/containers.py", "len(container_id) == 64 and ", ""),
    ("Containers", "kernel/containers.py", " and container_id in name", ""),
    ("Containers", "kernel/starters.py", "_PID{starter}", "_PID.*"),
    ("Containers", "kernel/starters.py", r"HTCJob[\w.-]*", "HTCJob.*"),
    ("Containers", "kernel/starters.py", "words[: words.index(names[0])]", "words"),
    ("Containers", "kernel/starters.py", 'os.stat(f"/proc/{pid}").st_uid in daemon_uids()', "True"),
    ("shared_parent", "cli/govern.py", "if not parent.shared:", "if True:"),
    ("Pause", "cli/pause.py", "not is_root_or_condor()", "False"),
    ("Pause", "cli/pause.py", "    become_condor()\n", ""),
    ("Pause", "store/pause.py", "daemon_uids()", "range(2**32)"),
    ("Pause", "store/pause.py", "own_directory(self._directory)", "pass"),
    ("Pause", "store/pause.py", " and clock < int(ends[1])", ""),
    ("Pause", "governor/plan.py", "settings.only_watching() if sample.paused_until else ", ""),
    ("Recorder", "store/flight_recorder.py", "**as_condor(),", ""),
    ("Recorder", "store/segments.py", " | os.O_NOFOLLOW", ""),
    ("last_word", "store/governor_files.py", "abs(clock - status.clock) <= STALE_S", "True"),
    ("Opening", "trial/device.py", "os.O_RDONLY | ", "os.O_RDWR | "),
    ("Opening", "trial/device.py", " | os.O_DIRECT", ""),
    ("Opening", "trial/device.py", "not stat.S_ISBLK(status.st_mode) or ", ""),
    ("Opening", "trial/device.py", " or found != number", ""),
    ("TestBusy", "trial/device.py", "queue <= QUIET_QUEUE and ", ""),
    ("TestBusy", "trial/device.py", " and not held", ""),
    ("TestBusy", "trial/device.py", "if self._others_came(", "if False and self._others_came("),
    ("hung_reader", "trial/stack.py", ", max(0, deadline - time.monotonic()))", ")"),
    ("hung_reader", "trial/stack.py", "os.kill(pid, signal.SIGKILL)", "pass"),
    ("hung_reader", "trial/stack.py", "os.closerange(3, writer + 1024)", "pass"),
    ("TestMeasure", "trial/stack.py", "< QUICKER_THAN_ITS_DISKS *", "< 0 *"),
    ("TestMeasure", "cli/measure.py", "os.geteuid() != 0", "False"),
    ("TestMeasure", "cli/measure.py", "not stored.may_be_replaced", "False"),
    ("TestMeasure", "store/measured.py", "fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)", "0"),
    ("DeviceFiles", "store/learned.py", "daemon_uids(), **as_condor()", "daemon_uids()"),
    ("DeviceFiles", "store/learned.py", "(self._latest), **as_condor()", "(self._latest)"),
    ("DeviceFiles", "store/carrier.py", "os.lstat(directory).st_uid != os.geteuid()", "False"),
    ("trusts", "store/measured.py", "read(PATH, OWNERS)", "read(PATH, {os.geteuid()})"),
    ("trusts", "store/measured.py", "(COPY, OWNERS,", "(COPY, {os.geteuid()},"),
    ("trusts", "cli/govern.py", ", trusts_condor=False", ""),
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
