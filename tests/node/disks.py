"""Storage for the test node: stacks on its spare disks, and other disks under /scratch."""

XFS = "mkfs.xfs -qfK {0}; mount {0} /mnt"
EXT4 = "mkfs.ext4 -qF -E nodiscard,lazy_itable_init=0 {0}; udevadm settle; mount {0} /mnt"
LUKS = "--pbkdf pbkdf2 --pbkdf-force-iterations 1000 --key-file /etc/hostname"
MD = "mdadm -C -q -R --assume-clean --bitmap=none"
AS_SCRATCH = """
mkfs.xfs -qfK {0}; mount {0} /mnt; cp /scratch/data /mnt; sync
install -d -o condor -g condor /mnt/execute; mount --bind /mnt /scratch
"""
# A hardware queue of four tags for each CPU. The emulator could not keep a faster device full.
# Without a scheduler, the requests that wait for a tag would be in none of the kernel's counters.
# udev does not look at null_blk by itself, so the hook could not know it by its filesystem's UUID.
NULL_BLK = f"""
modprobe null_blk nr_devices=0; cd /sys/kernel/config/nullb; mkdir fast; cd fast
for setting in size=400 memory_backed=1 irqmode=2 completion_nsec=3000000 submit_queues=2 \
    hw_queue_depth=4 power=1; do echo ${{setting#*=}} > ${{setting%=*}}; done; udevadm settle
echo mq-deadline > /sys/block/fast/queue/scheduler; echo 128 > /sys/block/fast/queue/nr_requests
{AS_SCRATCH.format("/dev/fast")}
echo 'KERNEL=="fast", IMPORT{{builtin}}="blkid"' > /etc/udev/rules.d/90-fast.rules
udevadm control --reload; udevadm trigger /dev/fast; udevadm settle
"""
RANDOM_READS = (
    "fio --name=r --filename=/scratch/data --rw=randread --direct=1 --ioengine=libaio --time_based"
)
FILL = """
fio --name=w --filename={} --size={} --rw=write --bs=1M --direct=1 --ioengine=libaio --iodepth=8
sync; udevadm settle; xfs_freeze -f /scratch; xfs_freeze -u /scratch
"""

# How many spare disks each takes, and the commands that mount it on /mnt. $1 is the first disk.
STACKS = {
    "partition": (1, "echo , | sfdisk -q $1; udevadm settle;" + EXT4.format("${1}1")),
    "thin": (
        2,
        "vgcreate -qq t $@; lvcreate -qq -T t/pool -L 1500M -V 1G -n v;" + XFS.format("/dev/t/v"),
    ),
    "crypt-on-lvm": (
        1,
        f"vgcreate -qq c $1; lvcreate -qq -n v -L 900M c; cryptsetup -q luksFormat {LUKS} "
        "--luks2-keyslots-size 256k /dev/c/v;"
        "cryptsetup open --key-file /etc/hostname /dev/c/v secret;"
        + XFS.format("/dev/mapper/secret"),
    ),
    "raid1": (2, f"{MD} /dev/md1 -l1 -n2 $@;" + XFS.format("/dev/md1")),
    "raid5": (3, f"{MD} /dev/md5 -l5 -n3 $@;" + EXT4.format("/dev/md5")),
    "btrfs-mirror": (2, "mkfs.btrfs -qK -d raid1 $@; mount $1 /mnt"),
    "loop": (
        1,
        "mkfs.xfs -qK $1; mount -m $1 /srv/loop; truncate -s 600M /srv/loop/image;"
        "losetup /dev/loop5 /srv/loop/image;" + XFS.format("/dev/loop5"),
    ),
    "overlay": (
        1,
        "mkfs.xfs -qK $1; mount -m $1 /srv/o; mkdir /srv/o/{up,work};"
        "mount -t overlay none -o lowerdir=/media,upperdir=/srv/o/up,workdir=/srv/o/work /mnt",
    ),
    "multipath": (
        0,
        "modprobe -a dm-multipath dm-round-robin; modprobe scsi_debug dev_size_mb=400 add_host=2"
        " vpd_use_hostno=0 delay=0; udevadm settle; dmsetup create paths --table '0 819200"
        " multipath 0 0 1 1 round-robin 0 2 1 /dev/sda 1 /dev/sdb 1'; udevadm settle;"
        + XFS.format("/dev/mapper/paths"),
    ),
    "nvme": (
        1,
        "modprobe nvme-loop; cd /sys/kernel/config/nvmet; mkdir -p subsystems/s/namespaces/1"
        " ports/1; echo 1 > subsystems/s/attr_allow_any_host; n=subsystems/s/namespaces/1;"
        "echo -n $1 > $n/device_path; echo 1 > $n/enable; echo loop > ports/1/addr_trtype;"
        "ln -s $PWD/subsystems/s ports/1/subsystems/s; echo transport=loop,nqn=s >"
        " /dev/nvme-fabrics; udevadm wait /dev/nvme0n1; echo , | sfdisk -q /dev/nvme0n1;"
        "udevadm settle;" + XFS.format("/dev/nvme0n1p1"),
    ),
}
_OTHERWISE_NAMED = {"multipath": ["sda", "sdb"], "nvme": ["nvme0n1"]}


def mount_stack(node, name):
    """Put it on /mnt, with the execute directory /mnt/e. Return its physical disks."""
    count, commands = STACKS[name]
    disks = node.blank_disks(count)
    devices = " ".join(f"/dev/{disk}" for disk in disks)
    node.run(f"set -- {devices}; {commands}; install -d -o condor -g condor /mnt/e")
    return _OTHERWISE_NAMED.get(name, disks)


def with_scratch_disk(boot, disk):
    """Return a node whose /scratch is on "fast", a model of modelled_disk.py, or the usual disk."""
    node = boot(disk=None if disk == "fast" else disk)
    if disk == "fast":
        node.run(NULL_BLK)
    return node
