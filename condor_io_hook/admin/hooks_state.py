"""Going on from the running hook's averages, so that a command says the same as the ad."""

from condor_io_hook.common.accounts import condor_uid
from condor_io_hook.hook import Monitor, StateFile
from condor_io_hook.node.live import LiveNode
from condor_io_hook.node.monitor import SAVE_EVERY_S
from condor_io_hook.node.sample import Sample


def hooks_monitor(node: LiveNode, first: Sample) -> Monitor:
    """Return a copy of what the running hook knows, or a blank monitor."""
    monitor = StateFile(*node.state_place(condor_uid())).load()
    last = monitor.last
    current = last and first.clock - last.clock < SAVE_EVERY_S + node.settings.stale_after_s
    return monitor if current and monitor.continues_with(first) else Monitor()
