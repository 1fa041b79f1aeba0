"""The hook: the node's part, and the defences while one of them is on, or watches."""

import argparse

from condor_io_hook.common import codec
from condor_io_hook.node import loop
from condor_io_hook.node.monitor import NodeMonitor
from condor_io_hook.node.report import DirectoryReport
from condor_io_hook.node.sample import Sample
from condor_io_hook.node.store.state import NodeStateFile


class Monitor(NodeMonitor):
    def _decide(self, sample: Sample, report: DirectoryReport) -> DirectoryReport:
        known = self.directories[report.storage.directory]
        if not report.settings.decides:
            known.defences = None
            return report
        from condor_io_hook.defences.step import Protection

        known.defences = codec.revived(Protection, known.defences)
        return report._replace(decided=known.defences.step(sample, report, known))


class StateFile(NodeStateFile[Monitor]):
    kind = Monitor


def main(arguments: argparse.Namespace) -> int:
    return loop.run(arguments, StateFile)
