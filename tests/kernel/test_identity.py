"""What is learned of a device must find it again under any name, and find no other."""

import threading

import pytest

from condor_io_hook.common.files import read_line
from condor_io_hook.node.read import blocks, probe
from condor_io_hook.node.read.blocks import Blocks
from condor_io_hook.node.read.mounts import parse_mountinfo
from condor_io_hook.node.read.storage import StorageFinder
from tests.trees import EXECUTE, Tree

WWID = {"device/wwid": "naa.5000c500a1b2c3d4"}
OTHER_WWID = {"device/wwid": "naa.5000c500a1b2c3d5"}


@pytest.fixture
def new_tree(tmp_path_factory):
    return lambda: Tree(tmp_path_factory.mktemp("tree"))


def disk(tree, name, files, udev=(), **more):
    number = f"65:{len(tree.numbers)}"
    tree.device(name, number, files={"size": "1000", **files}, **more)
    tree.write(f"run/udev/data/b{number}", "".join(f"E:{line}\n" for line in udev))


def layers(tree, top):
    tree.mount("/scratch", tree.numbers[top], "xfs", f"/dev/{top}")
    finder = StorageFinder(
        parse_mountinfo("\n".join(tree.mounts)), Blocks(str(tree.root), {}), None
    )
    return {layer.name: layer for layer in finder.of_directory(EXECUTE, EXECUTE).layers}


def alone(tree, name, files, udev=()):
    disk(tree, name, files, udev)
    return layers(tree, name)[name]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("wwid", "eui.002538b4{}"),
        ("device/wwid", "t10.ATA     ST4000NM0033     Z1Z{}"),
        ("device/serial", "S4EWNX0R{}  "),
        ("device/vpd_pg80", "\0\x7f\0\x0aZ1Z{}"),
        ("serial", "vol-{}"),
        (None, "ID_SERIAL=vol-{}"),
        (None, "ID_PART_TABLE_UUID=7c1e{}"),
        (None, "ID_FS_UUID=7c1e{}"),
    ],
)
def test_it_follows_the_device_and_its_size_and_not_its_name(new_tree, file, text):
    def identity(name, serial, size="1000"):
        files, udev = ({file: text.format(serial)}, []) if file else ({}, [text.format(serial)])
        return alone(new_tree(), name, {**files, "size": size}, udev).identity

    assert identity("vdb", 77) == identity("vdc", 77)
    assert len({"", identity("vdb", 77), identity("vdb", 78), identity("vdb", 77, "2000")}) == 4


@pytest.mark.parametrize("junk", ["", "  ", "00000000", "eui.0000000000000000", "0123456789ABCDEF"])
def test_a_placeholder_is_no_identity(tree, junk):
    files = {"wwid": junk, "device/serial": junk, "device/model": "Disk"}
    assert alone(tree, "sdb", files).identity == ""


def test_namespaces_of_one_nvme_differ(tree):
    for nsid in "12":
        disk(tree, f"nvme0n{nsid}", {"device/serial": "S4EWNX0R", "nsid": nsid})
    assert len({"", *(layers(tree, name)[name].identity for name in ("nvme0n1", "nvme0n2"))}) == 3


def test_a_partition_and_a_volume_change_with_the_disk(new_tree):
    def identities(name, volume, files):
        tree = new_tree()
        disk(tree, name, files)
        disk(tree, f"{name}1", {"start": "2048"}, partition_of=name)
        disk(tree, volume, {"dm/uuid": "LVM-abc"}, on=[f"{name}1"])
        return [layer.identity for layer in layers(tree, volume).values()]

    first = identities("sdb", "dm-0", WWID)
    assert first == identities("sdc", "dm-3", WWID)
    assert len({"", *first, *identities("sdb", "dm-0", OTHER_WWID)}) == 7


def test_nameless_disks_are_known_by_their_place_in_the_array(new_tree):
    def identities(uuid, *members):
        tree = new_tree()
        for name in members:
            disk(tree, name, {})
        slots = {f"md/dev-{name}/slot": str(slot) for slot, name in enumerate(members)}
        disk(tree, "md0", {"md/uuid": uuid, **slots}, on=members)
        return [layers(tree, "md0")[name].identity for name in members]

    assert identities("7c1e", "vdb", "vdc") == identities("7c1e", "vdc", "vdb")
    assert len({"", *identities("7c1e", "vdb", "vdc"), *identities("8d2f", "vdb", "vdc")}) == 5


@pytest.mark.parametrize("has_ports", [False, True])
def test_twins_never_share_one(tree, has_ports):
    for name in "sdb", "sdc":
        disk(tree, name, WWID, [f"ID_PATH=fc-{name}"] * has_ports)
    disk(tree, "dm-0", {"dm/uuid": "mpath-35000c500a1b2c3d4"}, on=["sdb", "sdc"])
    top, *paths = (layer.identity for layer in layers(tree, "dm-0").values())
    assert top
    assert len({"", top, *paths}) == (4 if has_ports else 2)


@pytest.mark.parametrize(
    ("vendor", "model", "udev", "shown"),
    [
        ("SEAGATE ", "ST600MM0006     ", "", "SEAGATE ST600MM0006"),
        ("ATA     ", "Samsung SSD 870 ", "", "Samsung SSD 870"),
        ("ATA", "WDC WD4003FRYZ-0", r"WDC\x20WD4003FRYZ-01F0DB0\x20", "WDC WD4003FRYZ-01F0DB0"),
        ("QEMU", "QEMU HARDDISK", "", "QEMU HARDDISK"),
        ("", "Micron  7450\x1b[2J", "", "Micron 7450?[2J"),
        ("0x1af4", "", "", ""),
    ],
)
def test_the_model(tree, vendor, model, udev, shown):
    files = {"device/vendor": vendor, "device/model": model}
    assert alone(tree, "sdb", files, [f"ID_MODEL_ENC={udev}"]).model == shown


@pytest.mark.parametrize(
    ("scheduler", "more", "tags"),
    [
        ("[none] mq-deadline", {}, 32),
        ("none [mq-deadline]", {}, None),
        ("none", {"mq/0/nr_tags": "32"}, 32),
        ("none", {}, None),
    ],
)
def test_tags_limit_only_a_disk_without_a_scheduler(tree, scheduler, more, tags):
    files = {"queue/scheduler": scheduler, "queue/nr_requests": "32", "queue/rotational": "0"}
    layer = alone(tree, "sdb", {**files, **more})
    assert (layer.tags, layer.rotational) == (tags, False)


def test_a_live_virtio_disk_is_never_asked_for_its_serial(monkeypatch):
    asked = []
    monkeypatch.setattr(blocks, "read_line", lambda path: asked.append(path) or "vol-77")
    for root in "", "/":
        Blocks(root, {"vdzz": "254:999"}).virtio_serial("vdzz")
    assert asked == []


def test_a_locked_queue_costs_its_settings_and_one_thread(tree, monkeypatch):
    unlocked, asked = threading.Event(), []
    monkeypatch.setattr(probe, "PATIENCE_S", 0.01)
    monkeypatch.setattr(
        blocks,
        "read_line",
        lambda p: asked.append(p) or str(unlocked.wait()) if "/queue/" in p else read_line(p),
    )
    disk(tree, "sdb", {**WWID, "queue/rotational": "1"})
    found = [layers(tree, "sdb")["sdb"] for _ in range(3)]
    assert len(asked) <= 1
    unlocked.set()
    assert all(layer.identity and layer.rotational is None for layer in found)
