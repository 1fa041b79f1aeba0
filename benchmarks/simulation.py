"""All that a benchmark or a test needs of the modelled pool in benchmarks/model."""

from benchmarks.model.dags import Dag, read_tasks
from benchmarks.model.disks import DISKS, TEST_NODE, DiskModel
from benchmarks.model.jobs import Work
from benchmarks.model.node import Hardware, Phase
from benchmarks.model.pool import Pool

__all__ = [
    "DISKS",
    "TEST_NODE",
    "Dag",
    "DiskModel",
    "Hardware",
    "Phase",
    "Pool",
    "Work",
    "read_tasks",
]
