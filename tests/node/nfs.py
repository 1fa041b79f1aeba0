"""An NFS server on the test node itself. Its export has a disk of its own, vdc."""

from tests.node.node import as_user
from tests.node.vm import wait_for

NEAR, FAR = "127.0.0.1", "127.0.0.2"
SERVE = """
mkfs.xfs -qK /dev/vdc; mkdir -p /srv/export; mount /dev/vdc /srv/export; chmod 1777 /srv/export
cp /scratch/data /srv/export
echo '/srv/export 127.0.0.0/8(rw,sync,no_root_squash,no_subtree_check)' > /etc/exports
printf '[nfsd]\\nthreads=16\\ngrace-time=10\\n' > /etc/nfs.conf
systemctl start nfs-server
"""
# Only packets to FAR pass the third band.
NETWORK = f"""
tc qdisc del dev lo root 2>/dev/null || true
tc qdisc add dev lo root handle 1: prio priomap {"0 " * 16}
tc qdisc add dev lo parent 1:3 netem limit 10000 %s
tc filter add dev lo parent 1: protocol ip u32 match ip dst {FAR} flowid 1:3
"""


def serve(node):
    node.add_load()
    node.run(SERVE)


def mount(node, version, point="/mnt/nfs", server=NEAR):
    """Without a cache of attributes, each stat is a call."""
    options = f"vers={version},hard,actimeo=0,nolock"
    node.run(f"mkdir -p {point}; mount -t nfs -o {options} {server}:/srv/export {point}")


def limit_disk(node, iops):
    limits = dict.fromkeys(("bps", "iops_rd", "iops_wr", "bps_rd", "bps_wr"), 0)
    node.monitor("block_set_io_throttle", device="spare1", iops=iops, **limits)


def watch_as_condor(node, flags=""):
    """A second hook that prints JSON. It has the real one's rights, and a state of its own."""
    command = as_user("condor", f"condor-io-hook run --json --execute /scratch {flags}")
    node.background("hook", f"sh -c '{command}'")
    wait_for(lambda: node.json_lines("hook"), 90, "a first ad")


def next_samples(node, count, name="hook"):
    seen = len(node.json_lines(name))
    wait_for(lambda: len(node.json_lines(name)) >= seen + count, 20 * count + 30, "samples", 5)
    return node.json_lines(name)[seen : seen + count]
