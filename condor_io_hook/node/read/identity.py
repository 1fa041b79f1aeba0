"""Which device a layer is, under whatever name, and what kind of device.

Only what the kernel and udev have kept is read. No file here makes them ask the disk.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence

from condor_io_hook.common.text import printable
from condor_io_hook.node.read.blocks import Blocks
from condor_io_hook.node.sample import Layer

MODEL_LENGTH = 64
_PLACEHOLDER = re.compile(
    r"(?i)(eui|naa|uuid|t10|0x)?(0*|f*|x*|0*1|0?123456\w*|none|na|null|unknown|default\w*"
    r"|not(available|specified|set)|tobefilled\w*)"
)
# The members of an array or a btrfs share ID_FS_UUID, and each has an ID_FS_UUID_SUB.
_CONTENT_KEYS = ("ID_PART_TABLE_UUID", "ID_FS_UUID_SUB", "ID_FS_UUID")


def described(layers: Sequence[Layer], blocks: Blocks) -> tuple[Layer, ...]:
    """Return the layers of one stack with their identities, and its disks with their kind."""
    identities = _Identities(layers, blocks)
    layers = [layer._replace(identity=identities.of(layer.name)) for layer in layers]
    return tuple(layer if layer.below else _with_kind(layer, blocks) for layer in layers)


def _with_kind(disk: Layer, blocks: Blocks) -> Layer:
    rotational, scheduler, requests, iostats = blocks.queue(
        disk.name, "rotational", "scheduler", "nr_requests", "iostats"
    )
    # These count by themselves, whatever iostats says: an NVMe namespace with paths, and zram.
    ignores_iostats = disk.name.startswith(("nvme", "zram")) and not blocks.has(disk.name, "mq")
    # A driver without blk-mq says "none" too, but has no tags.
    tagged = "[none]" in scheduler or (scheduler == "none" and blocks.has(disk.name, "mq"))
    return disk._replace(
        model=_model(disk.name, blocks),
        rotational={"0": False, "1": True}.get(rotational),
        tags=int(requests) if tagged and re.fullmatch(r"[1-9][0-9]{0,8}", requests) else None,
        keeps_counts=ignores_iostats or {"0": False, "1": True}.get(iostats),
    )


def _model(name: str, blocks: Blocks) -> str:
    vendor, model = (_trimmed(blocks.attribute(name, f"device/{f}")) for f in ("vendor", "model"))
    if vendor == "ATA":  # the bus, and sysfs has only 16 characters of such a disk's model
        whole = blocks.udev(name).get("ID_MODEL_ENC", "")
        whole = re.sub(r"\\x([0-9a-f]{2})", lambda match: chr(int(match[1], 16)), whole)
        model = _trimmed(whole) or model
    if model and not (vendor == "ATA" or vendor.startswith("0x") or model.startswith(vendor)):
        model = f"{vendor} {model}"
    return model[:MODEL_LENGTH].rstrip()


def _trimmed(text: str) -> str:
    return printable(" ".join(text.replace("\0", " ").split()))


def _real(*candidates: str) -> str:
    """Return the first that is more than a maker's placeholder."""
    real = (c for c in candidates if not _PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", c)))
    return _trimmed(next(real, ""))


class _Identities:
    def __init__(self, layers: Sequence[Layer], blocks: Blocks) -> None:
        self._blocks = blocks
        self._below = {layer.name: layer.below for layer in layers}
        self._above = {name: layer.name for layer in reversed(layers) for name in layer.below}
        self._found: dict[str, str] = {}
        self._marks: dict[str, str] = {}
        self._by_size: dict[str, list[str]] = {}  # all of the node's disks: only these can be twins
        for name in blocks.disks():
            self._by_size.setdefault(blocks.attribute(name, "size"), []).append(name)
        for layer in reversed(layers):  # from the disks up, however deep the stack is
            self.of(layer.name)

    def of(self, name: str) -> str:
        if name not in self._found:
            self._found[name] = ""  # a copied tree can have a ring
            if facts := self._facts(name):
                text = ascii(facts).encode()  # hashlib would load all of OpenSSL into the hook
                self._found[name] = f"{zlib.crc32(text):08x}{zlib.crc32(text[::-1]):08x}"
        return self._found[name]

    def _facts(self, name: str) -> list[str]:
        blocks = self._blocks
        size, whole = blocks.attribute(name, "size"), blocks.whole(name)
        if whole != name:
            place = [blocks.attribute(name, file) for file in ("partition", "start")]
            return [self.of(whole), *place, size] if self.of(whole) else []
        mark = self._mark(name)
        if not mark or mark.startswith("mpath-"):  # which has the WWID, whichever paths are up
            return [mark, size] if mark else []
        if below := self._below[name]:
            return [mark, size, *sorted(self.of(n) or blocks.attribute(n, "size") for n in below)]
        if all(n == name or self._mark(n) != mark for n in self._by_size.get(size, ())):
            return [mark, size]
        port = blocks.udev(name).get("ID_PATH")  # all that tells clones, or paths, apart
        twins = [n for n in self._by_size[size] if n != name and self._mark(n) == mark]
        shared = any(blocks.udev(n).get("ID_PATH") == port for n in twins)
        return [mark, size, port] if port and not shared else []

    def _mark(self, name: str) -> str:
        if name not in self._marks:
            self._marks[name] = (
                self._uuid(name) or self._from_its_maker(name) or self._from_its_content(name)
            )
        return self._marks[name]

    def _uuid(self, name: str) -> str:
        return _real(*(self._blocks.attribute(name, file) for file in ("dm/uuid", "md/uuid")))

    def _from_its_maker(self, name: str) -> str:
        blocks = self._blocks
        if wwid := _real(blocks.attribute(name, "wwid"), blocks.attribute(name, "device/wwid")):
            return wwid
        serial = _real(
            blocks.attribute(name, "device/serial"),
            blocks.scsi_serial(name),
            blocks.virtio_serial(name),
        )
        model, namespace = (blocks.attribute(name, file) for file in ("device/model", "nsid"))
        return serial and f"{model} {serial} {namespace}"

    def _from_its_content(self, name: str) -> str:
        blocks = self._blocks
        model, known = blocks.attribute(name, "device/model"), blocks.udev(name)
        if uuid := _real(*(known.get(key, "") for key in _CONTENT_KEYS)):
            return f"{model} {uuid}"
        for _ in self._above:
            if not (volume := self._above.get(name)):
                break
            if uuid := self._uuid(volume):
                return f"{model} under {uuid} {blocks.attribute(volume, f'md/dev-{name}/slot')}"
            name = volume
        return ""
