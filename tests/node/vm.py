"""The test node as a virtual machine: boot it, and run commands in it.

Booting under emulation takes minutes, so a booted node with its pool up is
saved once, and each machine resumes a private copy of that moment. To get there
beforehand, run: python -m tests.node.vm
"""

import fcntl
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.node.images import HERE, digest, image

DISK_IOPS, DISK_BYTES_PER_S = 300, 40_000_000
SPARES = [f"vd{letter}" for letter in "cdefghijklmnopqrs"]
DISK_SIZES = {"scratch": 8 << 30, **dict.fromkeys(SPARES, 1 << 30)}
# All but the first four spare the emulator.
KERNEL = (
    "root=/dev/vda rw console=ttyS0 quiet mitigations=off init_on_alloc=0 hardened_usercopy=off "
    "randomize_kstack_offset=0 lsm=capability audit=0 nowatchdog"
)
POOL = (HERE / "pool.conf").read_text()

FIRST_BOOT = f"""
# The emulator translates a library anew for each address that it is loaded at.
echo kernel.randomize_va_space=0 | tee /etc/sysctl.d/emulated.conf | sysctl -qp -
cat > /etc/condor/config.d/10-pool.conf <<'END'
{POOL}
DOCKER =
SINGULARITY =
END
echo ',,lvm' | sfdisk -q --label gpt /dev/vdb && udevadm settle
vgcreate -qq data /dev/vdb1 && lvcreate -qq -n scratch -L 6G data
features=/usr/share/xfsprogs/mkfs/lts_$(uname -r | cut -d. -f1,2).conf
if [ -e $features ]; then
    printf '#!/bin/sh\\nexec /usr/sbin/mkfs.xfs -c options=%s "$@"\\n' $features \\
        | install /dev/stdin /usr/local/sbin/mkfs.xfs
fi
mkfs.xfs -q -K /dev/data/scratch && mkdir -p /scratch && mount /dev/data/scratch /scratch
install -d -o condor -g condor /scratch/execute
dd if=/dev/zero of=/scratch/data bs=1M count=64 conv=fsync status=none
systemctl start condor
until [ -n "$(condor_status -af Name 2>/dev/null)" ] && condor_q >/dev/null 2>&1; do sleep 2; done
sync
"""
# EL9 has no PSI by default. Its systemd cannot put HTCondor's daemons in a cgroup of their own.
LIKE_EL9 = """
mkdir /etc/systemd/system/condor.service.d
printf '[Service]\\nDelegateSubgroup=\\n' > /etc/systemd/system/condor.service.d/el9.conf
systemctl daemon-reload
"""
SETUPS = {"25": ("", FIRST_BOOT), "23.9": ("psi=0", LIKE_EL9 + FIRST_BOOT)}


def wait_for(condition, seconds, what, every=1.0):
    """Return the first true result of `condition`, or fail naming `what`."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if result := condition():
            return result
        assert began < deadline, f"not within {seconds} s: {what}"
        # Under emulation, asking again at once would take the CPU from what we wait for.
        time.sleep(max(every, min(2 * (time.monotonic() - began), 2 * every)))


class Shell:
    """Runs scripts as root in a machine. `shell` gives the command line that takes one."""

    def call(self, script, stdin=b"", timeout=180):
        """Run a shell script, whatever its exit status."""
        command = [*self.shell(), f"set -e -o pipefail\n{script}"]
        return subprocess.run(command, input=stdin, capture_output=True, timeout=timeout)

    def run(self, script, stdin=b"", timeout=180):
        """Run a shell script that must succeed, and return what it printed."""
        done = self.call(script, stdin, timeout)
        assert done.returncode == 0, f"{script}\n{done.stdout.decode()}\n{done.stderr.decode()}"
        return done.stdout.decode()

    def await_file(self, path, seconds=180):
        """Wait until it is there, at almost no cost, and remove it."""
        waiting = f"until [ -e {path} ]; do read -t 0.2 <> <(:) || true; done"
        self.run(f"{waiting}; rm {path}", timeout=seconds)


class VM(Shell):
    """One running guest. vda is its system disk, vdb is scratch, and the SPARES are blank."""

    def __init__(self, htcondor="25", disk=None, cpus=2):
        """`disk` names a model of modelled_disk.py, in place of QEMU's limit on vdb.

        Where each machine has one of the host's cores, it gets most done with one CPU.
        """
        self._cpus = cpus
        self.model, self._blank, self.started = None, iter(SPARES), set()
        self.home = image(htcondor)
        self.kernel_args, self._first_boot = SETUPS[htcondor]
        self.saved = self.home / f"saved-{cpus}-{digest(KERNEL, *SETUPS[htcondor], *DISK_SIZES)}"
        with open(self.home / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.saved / "memory").exists():
                self._boot_and_save()
        self._start("snapshot=on", "-incoming", f"exec:cat {self.saved}/memory", disk=disk)
        try:
            wait_for(lambda: self.monitor("query-status")["status"] == "paused", 120, "resume", 0.2)
            self.monitor("cont")
            if not disk:
                self.set_disk_speed(1)
            wait_for(self._answers, 120, "ssh")
        except BaseException:
            self.stop()
            raise

    def _boot_and_save(self):
        for outdated in self.home.glob(f"saved-{self._cpus}-*"):
            shutil.rmtree(outdated)
        self.saved.mkdir()
        subprocess.run(["cp", "--sparse=always", self.home / "root.img", self.saved], check=True)
        for name, size in DISK_SIZES.items():
            with open(self.saved / f"{name}.img", "wb") as file:
                file.truncate(size)
        self._start("snapshot=off")
        try:
            wait_for(self._answers, 600, "ssh", 3)
            self.run(self._first_boot, timeout=600)
            self._hang_up()
            self.monitor("stop")
            self.monitor("migrate-set-parameters", **{"max-bandwidth": 1 << 33})
            self.monitor("migrate", uri=f"exec:cat > {self.saved}/memory.tmp")
            wait_for(lambda: self.monitor("query-migrate")["status"] == "completed", 300, "save")
        finally:
            self.stop()
        (self.saved / "memory.tmp").rename(self.saved / "memory")

    def _start(self, drive_option, *extra, disk=None):
        self.work = Path(tempfile.mkdtemp(prefix="node-"))
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        boot = self.home / "root/boot"
        command = [
            "qemu-system-x86_64", "-accel", "tcg", "-cpu", "Nehalem", "-m", "2560",
            "-smp", str(self._cpus),
            "-display", "none", "-serial", f"file:{self.work}/console.log",
            "-qmp", f"unix:{self.work}/monitor,server,nowait",
            "-kernel", next(boot.glob("vmlinuz-*")), "-initrd", next(boot.glob("initrd.img-*")),
            "-append", f"{KERNEL} {self.kernel_args}",
            "-nic", "user,model=virtio-net-pci,ipv6=off,restrict=on,"
            f"hostfwd=tcp:127.0.0.1:{self.port}-:22",
            *extra,
        ]  # fmt: skip
        for name in ("root", *DISK_SIZES):
            drive = f"file={self.saved}/{name}.img,format=raw,if=virtio,cache=unsafe,id={name}"
            if disk and name == "scratch":
                command += ["-drive", f"file={self._serve(disk)},format=raw,if=virtio,id={name}"]
            else:
                command += ["-drive", f"{drive},{drive_option}"]
        self.qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        wait_for((self.work / "monitor").exists, 30, "QEMU's monitor", 0.1)

    def _serve(self, disk):
        server = [sys.executable, HERE / "modelled_disk.py", disk, self.saved / "scratch.img"]
        self.model = subprocess.Popen([*server, self.work / "nbd"], stderr=subprocess.DEVNULL)
        wait_for((self.work / "nbd").exists, 30, "the modelled disk", 0.1)
        return f"nbd+unix:///?socket={self.work}/nbd"

    def reboot(self):
        """A real one. It leaves /scratch unmounted, and HTCondor stopped."""
        boot_id = "cat /proc/sys/kernel/random/boot_id"
        before = self.run(boot_id).encode()
        # A connection that is made during the shutdown may never be closed.
        self.run("systemctl stop ssh; systemd-run -q --on-active=2 systemctl reboot")
        self._hang_up()
        wait_for(lambda: self.call(boot_id).stdout not in (b"", before), 600, "the next boot", 3)

    def background(self, name, command):
        """Start a service outside HTCondor whose output goes to /run/NAME.out."""
        output = f"-p StandardOutput=truncate:/run/{name}.out"
        start = f"systemd-run -q --collect -u {name} {output} {command}"
        wait_for(lambda: not self.call(start).returncode, 60, f"the last {name} to be forgotten")
        self.started.add(name)

    def stop_background(self, name):
        self.run(f"systemctl stop '{name}'")

    def blank_disks(self, count):
        """Return the names of spare disks that nothing has used yet."""
        return [next(self._blank) for _ in range(count)]

    def monitor(self, command, **arguments):
        """Run one QMP command and return its result."""
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(str(self.work / "monitor"))
            stream = link.makefile("rw")
            for request in ("qmp_capabilities", {}), (command, arguments):
                print(json.dumps(dict(zip(("execute", "arguments"), request))), file=stream)
                stream.flush()
                reply = next(r for r in map(json.loads, stream) if {"return", "error"} & set(r))
                assert "return" in reply, reply
            return reply["return"]

    def set_disk_speed(self, factor):
        """Make the scratch disk `factor` times its usual speed. At 0 it hangs."""
        self.limit_disk("scratch", int(DISK_IOPS * factor), int(DISK_BYTES_PER_S * factor) or 1)

    def limit_disk(self, name, iops, bytes_per_s=0):
        self.monitor(
            "block_set_io_throttle", device=name, iops=iops, bps=bytes_per_s,
            iops_rd=0, iops_wr=0, bps_rd=0, bps_wr=0,
        )  # fmt: skip

    def ssh(self, *options):
        """The command line that reaches the guest as root."""
        return [
            "ssh", "-q", "-F", "none", "-i", str(self.home / "key"), "-p", str(self.port),
            "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
            "-o", "ConnectTimeout=20", "-o", "KexAlgorithms=curve25519-sha256",
            "-o", "ControlMaster=auto", "-o", f"ControlPath={self.work}/ssh",
            "-o", "ControlPersist=600", *options, "root@127.0.0.1",
        ]  # fmt: skip

    def shell(self):
        return self.ssh()

    def _answers(self):
        return self.call("true").returncode == 0

    def _hang_up(self):
        subprocess.run(self.ssh("-O", "exit"), capture_output=True)

    def stop(self):
        self._hang_up()
        for process in filter(None, (self.qemu, self.model)):
            process.kill()
            process.wait()
        shutil.rmtree(self.work)


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda htcondor: VM(htcondor, cpus=1).stop(), SETUPS))
