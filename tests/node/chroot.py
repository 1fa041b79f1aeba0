"""The test node's files in a chroot, in private namespaces: real daemons at native speed.

It has a journal but no systemd. Its disk and its job cgroups are those of made_up_kernel.py.
"""

import subprocess
import tempfile
from pathlib import Path

from tests.node.images import HERE, HOME, image
from tests.node.vm import DISK_IOPS, Shell, wait_for

KERNEL = HERE / "made_up_kernel.py"
ENTER = """
cd $2 && mkdir memory scratch && chmod 755 scratch && mount -t tmpfs none memory && cd memory
mkdir upper work root && mount -t overlay none -o lowerdir=$1,upperdir=upper,workdir=work root
mkdir root/scratch && mount --bind $2/scratch root/scratch
mount -t proc none root/proc && mount -o bind,ro root/proc/sys root/proc/sys
for directory in run dev sys; do mount -t tmpfs -o mode=755 none root/$directory; done
mkdir -p root/dev/shm root/sys/fs/cgroup && mount -t tmpfs none root/dev/shm
for device in null zero random urandom; do cp -a /dev/$device root/dev; done
cp -P /dev/fd /dev/stdin /dev/stdout /dev/stderr root/dev
cp $3 root/usr/local/sbin/made_up_kernel.py
hostname node
exec chroot root env -i PATH=/usr/sbin:/usr/bin bash -ec '
    ip link set lo up
    install -d -o condor -g condor /scratch/{execute,spare,lone}
    install -d -o condor -g condor /run/{,lock/}condor /var/{log,spool}/condor
    systemd-id128 new > /etc/machine-id
    mkdir -p /etc/systemd/journald.conf.d
    printf "[Journal]\\nAudit=no\\nReadKMsg=no\\n" > /etc/systemd/journald.conf.d/private.conf
    /usr/lib/systemd/systemd-journald > /var/log/journald.log 2>&1 &
    ln -s /run/systemd/journal/dev-log /dev/log
    mkdir -p /run/made-up && mkdir -m 1777 /run/made-up/readers && cd /run/made-up
    echo 300 > iops && touch diskstats && mount --bind diskstats /proc/diskstats
    python3 -IS /usr/local/sbin/made_up_kernel.py > /var/log/made-up.log 2>&1 &
    for _ in $(seq 600); do [ -s diskstats -a -S /dev/log ] && echo ready && break; sleep 0.1; done
    exec >&-
    while sleep 1000; do :; done'
"""


class Chroot(Shell):
    def __init__(self, htcondor="25"):
        self.home = image(htcondor)
        self._work = tempfile.TemporaryDirectory(dir=HOME)
        namespaces = ["unshare", "-m", "-n", "-p", "-u", "-f", "--kill-child"]
        self._unshare = subprocess.Popen(
            [*namespaces, "sh", "-ec", ENTER, "enter", self.home / "root", self._work.name, KERNEL],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        assert self._unshare.stdout.readline() == b"ready\n"
        pid = self._unshare.pid
        self._init = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()

    def shell(self):
        enter = ["nsenter", "-t", self._init, "-m", "-n", "-p", "-u", "-r", "-w"]
        return [*enter, "env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "bash", "-c"]

    def set_disk_speed(self, factor):
        self.run(f"cd /run/made-up; echo {DISK_IOPS * factor} > next; mv next iops")

    def background(self, name, command):
        """Start a program outside HTCondor whose output goes to /run/NAME.out."""
        self.run(f"setsid {command} </dev/null >/run/{name}.out 2>&1 & echo $! > /run/{name}.pid")

    def stop_background(self, name):
        self.run(f"for file in /run/{name}.pid; do kill $(cat $file); rm $file; done")

    def stop(self):
        self._unshare.kill()
        self._unshare.wait()
        wait_for(lambda: not Path(f"/proc/{self._init}/cwd").exists(), 30, "the chroot's end", 0.2)
        self._work.cleanup()
