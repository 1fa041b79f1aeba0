"""What the defences make of one directory's report."""

from typing import NamedTuple

from condor_io_hook.defences.costs import Cost
from condor_io_hook.defences.decisions import Decisions
from condor_io_hook.node.report import DirectoryReport


class Outcome(NamedTuple):
    report: DirectoryReport
    decisions: Decisions
    would_throttle: bool  # whether a governor would act now, where none is told to
    cost: Cost  # of this interval
