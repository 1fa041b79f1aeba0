"""An NFS server on the test node itself. Its export has a disk of its own."""

from tests.node.counting import await_ad

NEAR, FAR = "127.0.0.1", "127.0.0.2"
SERVE = """
mkfs.xfs -qK /dev/{0}; mkdir -p /srv/export; mount /dev/{0} /srv/export; chmod 1777 /srv/export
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
    """Return the export's disk."""
    (disk,) = node.blank_disks(1)
    node.add_load()
    node.run(SERVE.format(disk))
    return disk


def mount(node, version, point="/mnt/nfs", server=NEAR):
    """Without a cache of attributes, each stat is a call."""
    options = f"vers={version},hard,actimeo=0,nolock"
    node.run(f"mkdir -p {point}; mount -t nfs -o {options} {server}:/srv/export {point}")


def check_stale_mount(node, version):
    """The server withdraws its export. The hook of `watch` must be running."""
    node.run(f"mount -t nfs -o vers={version},nolock,nosharecache,noac {NEAR}:/srv/export /media")
    node.run("exportfs -ua; exportfs -f")
    node.background("asking", "sh -c 'while sleep 2; do ls /media; done'")
    ad = await_ad(node, lambda ad: ad["SharedIOState"] == "Stalled", "a stale mount")
    assert ad["SharedIOReason"].startswith("/media fails every call")
    assert {server["State"] for server in ad["Servers"]} == {"Healthy"}
    node.run("systemctl stop asking; exportfs -a; umount -l /media")
