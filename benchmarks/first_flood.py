"""A flood comes a minute after the package: python -m benchmarks.first_flood [DISK...]

Nobody runs any other command. The node has never seen its disk, which is nearly empty.
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import conclude
from tests.node import disks
from tests.node.node import Node
from tests.node.packages import build_deb


def seconds_until_overloaded(node, package):
    node.write("/tmp/hook.deb", package)
    node.run("chmod 666 /scratch/data; dpkg -i /tmp/hook.deb", timeout=400)
    time.sleep(60)
    fio, _, arguments = disks.RANDOM_READS.partition(" ")
    node.submit(f"{arguments} --iodepth=12 --runtime=900", 4, extra=f"executable = /usr/bin/{fio}")
    submitted = node.now()
    node.await_state("Overloaded", 400)
    print(*(line for _, line in node.syslog("condor-io-measure") + node.syslog()), sep="\n")
    return min(when for when, state in node.states() if state == "Overloaded") - submitted


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        package, results = build_deb("1", Path(directory)).read_bytes(), []
    for disk in sys.argv[1:] or ("hdd", "array", "fast"):
        node = disks.with_scratch_disk(Node, disk)
        try:
            seconds = seconds_until_overloaded(node, package)
        finally:
            node.stop()
        name = f"{disk}: seconds from condor_submit until Overloaded"
        results += [(name, seconds, "at least", 0), (name, seconds, "at most", 120)]
    conclude(results)
