"""What doctor says of the disks themselves."""

from types import SimpleNamespace

import pytest

from condor_io_hook.admin.doctor import disks
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.node.health.device import Device
from condor_io_hook.node.sample import Layer, Measured, Storage

KNOWN = {"b": Measured(1, 8.0), "accepted": Measured(1)}


@pytest.mark.parametrize(
    ("identity", "device", "level", "text", "fix"),
    [
        ("b", Device("sdb", "", 8.0, 1.1), "ok", "sdb reads a small block in 8 ms", ""),
        ("b", Device("sdb", "", 8.0, 3.0), "note", "takes 3.0 times", "measure --accept"),
        ("new", Device("sdb"), "note", "sdb is not yet known", "condor-io-hook measure"),
        ("accepted", Device("sdb"), "note", "sdb is not yet known", "wait until it is idle"),
        ("", Device("sdb"), "note", "no WWID", "serial number"),
    ],
)
def test_each_kind_of_knowledge_has_its_finding(identity, device, level, text, fix):
    layers = Layer("dm-0", ("sdb",)), Layer("sdb", identity=identity)
    directory = SimpleNamespace(
        storage=Storage("/scratch", layers=layers), device=device, settings=Settings()
    )
    (finding,) = disks.knowledge(directory, KNOWN)
    assert (finding.level, text in finding.text, fix in finding.fix) == (level, True, True)
