"""What the benchmarks share."""

import sys


def conclude(results):
    """Print each (name, value, "at most" or "at least", target), and exit 1 on a miss."""
    missed = False
    for name, value, bound, target in results:
        met = value <= target if bound == "at most" else value >= target
        print(f"{name}: {value:.3g} ({bound} {target:.3g}: {'met' if met else 'MISSED'})")
        missed |= not met
    sys.exit(missed)
