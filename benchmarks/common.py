"""What the benchmarks share."""

import sys
from concurrent.futures import ThreadPoolExecutor

from tests.node.node import Node, wheel


def conclude(results):
    """Print each (name, value, "at most" or "at least", target), and exit 1 on a miss."""
    missed = False
    for name, value, bound, target in results:
        met = value <= target if bound == "at most" else value >= target
        print(f"{name}: {value:.3g} ({bound} {target:.3g}: {'met' if met else 'MISSED'})")
        missed |= not met
    sys.exit(missed)


def on_two_nodes(first, second, disk=None):
    """Call each with a node of its own that has default intervals and a probe, at the same time."""

    def run(function):
        node = Node(disk=disk)
        try:
            node.use_default_intervals()
            node.add_load()
            node.start_probe()
            return function(node)
        finally:
            print(*(line for _, line in node.syslog("condor-io-governor")[-5:]), sep="\n")
            node.stop()

    wheel()
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(run, (first, second)))


def show(name, measured):
    wait_ms, iops, bandwidth, mean_ms = measured
    probe = f"probe {wait_ms:.1f} ms (mean {mean_ms:.1f})"
    print(f"{name}: {probe}, {iops:.0f} IOPS, {bandwidth / 1e6:.1f} MB/s")
    return measured
