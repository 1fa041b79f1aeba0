"""The test node's files in a chroot, in private namespaces: real daemons at native speed.

It has no systemd and no job cgroups, and its scratch directory is on this machine's own disk.
"""

import subprocess
import tempfile
from pathlib import Path

from tests.node.vm import HOME, SUITES, Shell, build_image, wait_for

ENTER = """
cd $2 && mkdir memory scratch && chmod 755 scratch && mount -t tmpfs none memory && cd memory
mkdir upper work root && mount -t overlay none -o lowerdir=$1,upperdir=upper,workdir=work root
mkdir root/scratch && mount --bind $2/scratch root/scratch
mount -t proc none root/proc && mount -t sysfs -o ro none root/sys && mount --rbind /dev root/dev
for directory in run dev/shm sys/fs/cgroup; do mount -t tmpfs none root/$directory; done
hostname node
exec chroot root env -i PATH=/usr/sbin:/usr/bin bash -ec '
    ip link set lo up
    chmod 755 /run
    install -d -o condor -g condor /scratch/execute /run/{,lock/}condor /var/{log,spool}/condor
    echo ready
    while sleep 1000; do :; done'
"""


class Chroot(Shell):
    def __init__(self, htcondor="25"):
        home = HOME / SUITES[htcondor]
        build_image(home)
        self._work = tempfile.TemporaryDirectory(dir=HOME)
        namespaces = ["unshare", "-m", "-n", "-p", "-u", "-f", "--kill-child"]
        self._unshare = subprocess.Popen(
            [*namespaces, "sh", "-ec", ENTER, "enter", home / "root", self._work.name],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        assert self._unshare.stdout.readline() == b"ready\n"
        pid = self._unshare.pid
        self._init = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()

    def shell(self):
        enter = ["nsenter", "-t", self._init, "-m", "-n", "-p", "-u", "-r", "-w"]
        return [*enter, "env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "bash", "-c"]

    def stop(self):
        self._unshare.kill()
        self._unshare.wait()
        wait_for(lambda: not Path(f"/proc/{self._init}/cwd").exists(), 30, "the chroot's end", 0.2)
        self._work.cleanup()
