"""An HTCondor execution point under test: what an admin and a user do on it."""

import functools
import json
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from condor_io_hook.node.loop import READ_ANEW
from tests.node.chroot import Chroot
from tests.node.vm import POOL, VM, wait_for

PROJECT = Path(__file__).parents[2]
RELEASE_1_3_0 = "aa42574"
VENV = "/opt/condor-io-hook"
LEARNED = "$(condor_config_val SPOOL)/io-hook"
SECOND_STARTD = """
SPARE = $(STARTD)
SPARE_ARGS = -local-name SPARE
SPARE.STARTD_NAME = spare
SPARE.EXECUTE = /scratch/spare
SPARE.STARTD_LOG = $(LOG)/SpareLog
SPARE.STARTD_ADDRESS_FILE = $(LOG)/.spare_address
DAEMON_LIST = $(DAEMON_LIST) SPARE
DC_DAEMON_LIST = + SPARE
"""
ASK_THE_STARTD = 'condor_status -direct "$(head -1 /var/log/condor/.startd_address)"'
SLOW_DISK = 1 / 3  # 100 IOPS, which a few jobs fill even on a host with a slow CPU
RUNTIME_CONFIG = "ENABLE_RUNTIME_CONFIG = true\nSETTABLE_ATTRS_ADMINISTRATOR = IO_HOOK_*\n"
DEFAULT_INTERVALS = """
UPDATE_INTERVAL = 300
NEGOTIATOR_INTERVAL = 60
NEGOTIATOR_CYCLE_DELAY = 20
SCHEDD_INTERVAL = 300
SCHEDD_MIN_INTERVAL = 5
STARTD_CRON_IOHOOK_PERIOD = 5s
IO_HOOK_INTERVAL =
"""
HURRIED_HOOK = "STARTD_CRON_IOHOOK_PERIOD = 1\nIO_HOOK_INTERVAL = 3\n"
QUICK = """
RUN = /run/condor
ENABLE_KERNEL_TUNING = false
STARTER.BASE_CGROUP =
DOCKER =
SINGULARITY =
UPDATE_INTERVAL = 3
NEGOTIATOR_INTERVAL = 3
NEGOTIATOR_CYCLE_DELAY = 1
SCHEDD_INTERVAL = 3
"""
HOOK = "pgrep -o -u condor -f 'io.hook run'"


def copy_project(target):
    """Builds leave files behind, so they run in a copy."""
    unwanted = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    shutil.copytree(PROJECT, target, symlinks=True, ignore=unwanted)
    return target


def export_project(commit, target):
    target.mkdir()
    files = subprocess.check_output(["git", "-C", PROJECT, "archive", commit])
    subprocess.run(["tar", "-x", "-C", target], input=files, check=True)
    return target


@functools.cache
def wheel(commit=None):
    """Return the bytes of the wheel of this checkout, or of an earlier commit."""
    with tempfile.TemporaryDirectory() as work:
        source = Path(work) / "source"
        source = export_project(commit, source) if commit else copy_project(source)
        pip = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation"]
        subprocess.run([*pip, "-w", work, source], check=True, capture_output=True)
        return next(Path(work).glob("*.whl")).read_bytes()


@functools.cache
def compiled(root, commit):
    """Return the wheel's files as a tar. An image's Python compiles them, at native speed."""
    script = """
        mount -t tmpfs none $1/mnt; cat > $1/mnt/wheel
        chroot $1 sh -c 'cd /mnt; python3 -m zipfile -e wheel files; python3 -m compileall -q files'
        tar -c -C $1/mnt/files .
    """
    command = ["unshare", "-m", "sh", "-ec", script, "compile", root]
    return subprocess.check_output(command, input=wheel(commit) if commit else wheel())


def as_user(user, command):
    return f"cd ~{user} && exec setpriv --reuid={user} --regid={user} --init-groups {command}"


def killing(pid, script):
    """Kill a cron job, and change its files before HTCondor can start the next."""
    return f"pid={pid}; kill -STOP $pid; {script}; kill -9 $pid"


class Measured(NamedTuple):
    wait_ms: float
    iops: float
    bandwidth: float
    mean_wait_ms: float


class Pool:
    """A one-machine pool, on whatever machine runs its scripts."""

    short_intervals = True
    status = "condor_status"  # whom `slots` and `value` ask
    commit = None  # to install an earlier release

    def write(self, path, text, mode="644"):
        data = text if isinstance(text, bytes) else text.encode()
        self.run(f"cat > {shlex.quote(path)} && chmod {mode} {shlex.quote(path)}", data)

    def add_load(self):
        self.write("/usr/local/bin/load", (Path(__file__).parent / "load.py").read_text(), "755")
        self.run("install -d -m 777 /run/marks")

    def unpack(self):
        """Lay the wheel out as pip would; pip itself takes minutes under emulation."""
        self.add_load()
        script = f"""
            site={VENV}/lib/$(basename $(readlink -f /usr/bin/python3))/site-packages
            mkdir -p {VENV}/bin $site && tar -x -C $site
            ln -sf /usr/bin/python3 {VENV}/bin/python
            printf 'home = /usr/bin\\ninclude-system-site-packages = true\\n' > {VENV}/pyvenv.cfg
            printf '#!/bin/sh\\nexec {VENV}/bin/python -I -m condor_io_hook "$@"\\n' \\
                > /usr/local/bin/condor-io-hook && chmod 755 /usr/local/bin/condor-io-hook
        """
        self.run(script, compiled(self.home / "root", self.commit))

    def install(self, config="", restart=False):
        """Install the hook, and wait for its first ad. `restart` is for the site's own knobs."""
        self.unpack()
        self.run("condor-io-hook install")
        self.configure(config, restart=restart)

    def configure(self, config, name="50-site.conf", restart=False, hook=True):
        self.write(f"/etc/condor/config.d/{name}", config + "\n")
        command = self.RESTART if restart else "condor_reconfig"
        if hook:
            self.renew_hook(command)
        else:
            self.run(command)
        if restart:
            self.await_pool()

    def await_pool(self):
        """Wait until the schedd answers, and the collector has the slots if there are any."""
        script = """
            condor_q
            [[ $(condor_config_val DAEMON_LIST) != *STARTD* ]] || condor_status -af Name | grep .
        """
        wait_for(lambda: not self.call(script).returncode, 150, "the pool", 0.5)

    def rset(self, setting):
        self.renew_hook(f"condor_config_val -startd -rset {shlex.quote(setting)}; condor_reconfig")

    def renew_hook(self, command):
        """Run what ends or reconfigures the hook, and wait for the first ad after that."""

        def readings():
            return [when for when, line in self.syslog() if line == READ_ANEW]

        if old := self.hook_pid():
            self.await_ad()  # before its first, the startd passes no reconfig on to it
        before = len(readings())
        self.run(command)
        wait_for(lambda: self.hook_pid() not in (None, old) or readings()[before:], 150, "the hook")
        self.await_ad(max(readings(), default=0))

    def now(self):
        return int(self.run("date +%s"))

    def slots(self, *attributes, constraint="true"):
        """Return slot ads, with the attributes evaluated."""
        attributes = ("Name", *attributes)
        query = f"{self.status} -constraint {shlex.quote(constraint)}"
        return self._table(query, attributes)

    def queue(self, *attributes, constraint="true", tool="condor_q -allusers"):
        return self._table(f"{tool} -constraint {shlex.quote(constraint)}", attributes)

    def direct(self, attribute):
        """Return an attribute of the first slot from the startd itself."""
        slots = self._table(f"{ASK_THE_STARTD} -constraint 'DynamicSlot =!= true'", (attribute,))
        return slots[0][attribute] if slots else None

    def use_default_intervals(self):
        self.short_intervals = False
        self.configure(DEFAULT_INTERVALS, "12-default-intervals.conf", restart=True, hook=False)

    def _table(self, query, attributes):
        words = " ".join(map(shlex.quote, attributes))
        lines = self.call(f"{query} -af:tV {words}").stdout.decode().splitlines()
        return [
            dict(zip(attributes, map(_value, line.split("\t")))) for line in lines if line.strip()
        ]

    def value(self, attribute):
        """Return an attribute of the first slot."""
        slots = self.slots(attribute, constraint="DynamicSlot =!= true")
        return slots[0][attribute] if slots else None

    def submit(self, arguments, count=1, user="alice", extra="", flags=""):
        """Queue jobs that run `load ARGUMENTS`; return the cluster's number."""
        description = f"""
            executable = /usr/local/bin/load
            transfer_executable = false
            should_transfer_files = yes
            transfer_output_files = ""
            arguments = {arguments}
            request_memory = 500
            request_disk = 1000
            {extra}
            queue {count}
        """
        output = self.run(as_user(user, f"condor_submit {flags} -terse -"), description.encode())
        return int(output.split(".")[0])

    def running(self, constraint="true"):
        return len(self.queue("ClusterId", constraint=f"JobStatus == 2 && ({constraint})"))

    def await_running(self, count, constraint="true", seconds=180):
        wait_for(lambda: self.running(constraint) >= count, seconds, f"{count} running jobs", 2)

    def await_processes(self, count=1, seconds=180, every=2, user="alice"):
        """Wait for a user's loads. The schedd calls a job running before its process is there."""

        def started():
            return len(self.call(f"pgrep -u {user} -x load").stdout.split()) >= count

        wait_for(started, seconds, f"{count} processes of jobs", every)

    def await_empty_queue(self, seconds=180):
        wait_for(lambda: not self.queue("ClusterId"), seconds, "an empty queue", 2)

    def await_cycles(self, count=2):
        """Give the negotiator its chances to start what must not start."""
        finished = "grep -c 'Finished Negotiation Cycle' /var/log/condor/NegotiatorLog || true"
        enough = int(self.run(finished)) + count + 1  # one may have begun already
        wait_for(lambda: int(self.run(finished)) >= enough, 90 * (count + 1), "negotiations")

    def await_sampling(self, seconds):
        """Give the hook so long to do what it must not do."""
        until = self.now() + seconds
        sampled = functools.partial(self.direct, "ExecuteIOUpdateTime")
        wait_for(lambda: (sampled() or 0) >= until, seconds + 120, f"{seconds} s of samples", 2)

    def await_value(self, expression, seconds=120):
        """Wait until it is true of the first slot, and return its value."""
        return wait_for(lambda: self.value(expression), seconds, expression, 2)

    def start_session(self, arguments):
        """Start an idle job of alice's, and run `load ARGUMENTS` in it by condor_ssh_to_job."""
        job = self.submit("sleep 9000")
        self.await_processes()
        command = f"condor_ssh_to_job -auto-retry {job}.0 load {arguments}"
        self.write("/run/session", as_user("alice", command))
        self.background("session", "sh /run/session")

    def json_lines(self, name):
        text = self.run(f"touch /run/{name}.out; cat /run/{name}.out")
        return [json.loads(line) for line in text.splitlines(keepends=True) if line.endswith("\n")]

    def syslog(self, tag="condor-io-hook"):
        """Return (Unix time, message) for each line logged under the tag."""
        lines = self.run(f"journalctl -t {tag} -o json --output-fields MESSAGE").splitlines()
        return [
            (int(e["__REALTIME_TIMESTAMP"]) / 1e6, e["MESSAGE"]) for e in map(json.loads, lines)
        ]

    def states(self):
        """Return (Unix time, state) for each change that the startd's hook has logged."""
        found = ((when, re.match(r"\S+: ([A-Z][a-z]+): ", line)) for when, line in self.syslog())
        return [(when, match[1]) for when, match in found if match]

    def await_state(self, state, seconds):
        wait_for(lambda: [found for _, found in self.states()[-1:]] == [state], seconds, state, 2)

    def doctor(self):
        """Return doctor's exit status and its findings that are not "ok", each as one line."""
        done = self.call("condor-io-hook doctor --json")
        assert done.stdout, done.stderr
        findings = json.loads(done.stdout)["Findings"]
        lines = [
            f"{f['Topic']}: {f['Text']}. Fix: {f['Fix']}"
            for f in findings
            if f["Level"] != "ok" and "is not yet known" not in f["Text"]  # as on any new node
        ]
        print(*lines, sep="\n")
        return done.returncode, lines

    def start_probe(self):
        """A reader outside HTCondor, ten times a second."""
        self.background("probe", "load probe 100000")

    def timings(self, user):
        """Return (Unix time, ms) for each operation that the user's probe or fsync load did."""
        # A job has a /dev/shm of its own, so look through its process.
        file = f"/proc/$(pgrep -n -u {user} -x load)/root/dev/shm/timings-$(id -u {user})"
        return [json.loads(line) for line in self.run(f"cat {file}").split("\n")[:-1]]

    def measure(self, seconds):
        """Return the probe's median wait in ms, and the scratch disk's IOPS and bytes a second."""

        def counters():
            now, *stat = self.run("date +%s.%N; cat /sys/block/vdb/stat").split()
            return float(now), int(stat[0]) + int(stat[4]), 512 * (int(stat[2]) + int(stat[6]))

        start, *before = counters()
        time.sleep(seconds)
        end, *after = counters()
        waits = [ms for when, ms in self.timings("root") if start <= when <= end]
        rates = ((b - a) / (end - start) for a, b in zip(before, after))
        return Measured(statistics.median(waits), *rates, statistics.mean(waits))

    def evicted(self):
        """Return the jobs in the queue that have lost a slot."""
        lost = "NumShadowStarts > 1 || (NumShadowStarts > 0 && JobStatus == 1) || JobStatus == 5"
        return self.queue(
            "Owner",
            "ClusterId",
            "ProcId",
            constraint=f"JobCurrentStartExecutingDate > 0 && ({lost})",
        )

    def limits(self):
        """Return every line of every io.max on the node that has a limit."""
        limits = self.call("grep -rhs --include=io.max '=[0-9]' /sys/fs/cgroup")
        return limits.stdout.decode().splitlines()

    def clear(self):
        """Remove every job, and wait for their slots to go."""
        done = self.call("condor_rm -all")  # which fails if there is none
        what = f"no jobs, after condor_rm said {done.stdout + done.stderr}"
        wait_for(lambda: not self.slots(constraint="JobStart > 0 || DynamicSlot"), 120, what, 2)

    def forget(self):
        """Make the hook start afresh, as on a new node."""
        self.renew_hook(killing(f"$({HOOK})", f"rm -rf /run/condor/io-hook/state-* {LEARNED}"))

    def await_ad(self, after=0):
        """Wait for one of the hook that runs now."""
        value = self.value if self.short_intervals else self.direct

        def is_there():
            began = self.call(f"echo $(($(date +%s) - $(ps -o etimes= -p $({HOOK}))))").stdout
            return began and (value("ExecuteIOUpdateTime") or 0) > max(int(began), after)

        wait_for(is_there, 150, "an ad")

    def hook_pid(self):
        return int(self.call(HOOK).stdout or 0) or None

    def startd_pid(self):
        return int(self.run("pgrep -ox condor_startd"))

    def last_words(self):
        """Return what may explain a failure."""
        return self.call(
            "journalctl -n 40 -o short-precise; condor_q -allusers -nobatch; "
            "condor_status; condor_q -allusers -better-analyze | head -60; "
            "cd /var/log; tail -n 15 condor/{Start,Sched}Log made-up.log /run/*.out | cut -c-300",
            timeout=30,
        ).stdout.decode(errors="replace")


class Node(Pool, VM):
    RESTART = "systemctl restart condor"

    def start_governor(self):
        self.run("systemctl start condor-io-governor")


class QuickNode(Pool, Chroot):
    # condor_restart returns at once, and the old daemons must not pass for the new ones.
    RESTART = """
        old=$(pgrep -d, -x 'condor_(collecto.?|schedd|startd)')
        condor_restart -fast -master
        while ps -p $old > /dev/null; do sleep 0.2; done
    """

    def __init__(self, htcondor="25", config=""):
        """`config` is the site's own, with which the daemons start."""
        super().__init__(htcondor)
        try:
            self.write("/etc/condor/config.d/10-pool.conf", POOL + QUICK + HURRIED_HOOK)
            self.write("/etc/condor/config.d/20-quick.conf", f"{config}\n")
            self.run("condor_master")
            self.await_pool()
        except BaseException:
            self.stop()
            raise

    def start_governor(self):
        self.background("governor", "condor-io-hook govern")

    def remount_scratch(self, option):
        """The kernel refuses "ro" at a moment when the startd writes a job's .update.ad."""
        command = f"mount -o remount,bind,{option} /scratch"
        wait_for(lambda: not self.call(command).returncode, 60, command, 0.3)


def _value(text):
    try:
        return None if text.strip() == "undefined" else json.loads(text)
    except ValueError:
        return text
