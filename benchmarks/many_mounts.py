"""What 500 NFS mounts add to a sample, on the test node: python -m benchmarks.many_mounts

Each mount is a filesystem of its own. A sample is all that the hook does in one interval, without
the questions to the startd. The floor is to read mountstats with os.read.

Then jobs of 16 threads each load one mount, and the hook watches their tasks. The floor of that is
to read each task's status once.
"""

import json
import sys
from pathlib import Path

from benchmarks.common import conclude
from tests.node import nfs
from tests.node.node import VENV, Node
from tests.node.vm import wait_for

JOBS = 16

if __name__ == "__main__":
    node, results = Node(), []
    try:
        node.unpack()
        nfs.serve(node)
        node.run("systemctl stop condor; modprobe -a nfsv3 nfsv4")
        node.write("/tmp/inside.py", (Path(__file__).parent / "many_mounts_inside.py").read_text())
        for version in sys.argv[1:] or ("3", "4.2"):
            found = node.run(f"unshare -m {VENV}/bin/python /tmp/inside.py {version}", timeout=1500)
            for busy, (added_ms, floor_ms) in json.loads(found).items():
                name = f"NFS {version}, {busy} mounts in use: {added_ms:.0f} ms against the reading"
                results.append((name, added_ms / floor_ms, "at most", 2))
        nfs.mount(node, "3")
        node.run("systemctl start condor")
        wait_for(lambda: not node.call("condor_q").returncode, 180, "the pool", 3)
        node.submit("cd /mnt/nfs then threads 15 then stat 9000 5", JOBS)
        node.await_processes(JOBS, 400)
        found = node.run(f"{VENV}/bin/python /tmp/inside.py watching", timeout=600)
        tasks, watching_ms, floor_ms = json.loads(found)
        name = f"watching {tasks} tasks: {watching_ms:.0f} ms against the reading"
        results.append((name, watching_ms / floor_ms, "at most", 2))
    finally:
        node.stop()
    conclude(results)
