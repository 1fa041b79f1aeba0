"""How hard one physical disk works, judged against its own behaviour under light load.

Busy time, pressure and IOPS each mislead alone. What marks overload on any device is that
requests take several times as long as they do alone, while several of them are waiting.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Optional

from condor_io_hook.measure.averages import Averages
from condor_io_hook.measure.rates import DiskRate, weighted_iops

SMOOTHING_S = 15
LIGHT_QUEUE = 1.5  # with about one request at a time, none waits for another
MIN_REQUESTS = 20  # before a light-load latency is believed
BASELINE_REQUESTS = 2000  # how many requests it takes to forget the past
SLOW_WEIGHT = 0.25
OVERLOAD_QUEUE = 4.0
OVERLOAD_STRETCH = 3.0  # two thirds of a request's time is waiting
_SMOOTHED = ("iops", "reads", "bandwidth", "wait_ms", "queue", "busy")


class Baseline(NamedTuple):
    """The latency under light load, and of how many requests it is the mean."""

    requests: float = 0.0
    latency_ms: float = 0.0


@dataclass
class DiskLoad:
    """The recent past of one disk, smoothed, and its light-load latency for each kind of I/O."""

    iops: float = 0.0
    reads: float = 0.0
    bandwidth: float = 0.0
    wait_ms: float = 0.0
    queue: float = 0.0
    busy: float = 0.0
    averages: Averages = field(default_factory=Averages)  # which give the six above
    hung_s: float = 0.0
    recovering: int = 0  # samples still to be left out after a hang
    baselines: dict[str, Baseline] = field(default_factory=dict)

    def add(self, rate: DiskRate, elapsed_s: float) -> None:
        if rate.hung:  # reads like an idle disk, so it must not enter the averages
            self.hung_s += elapsed_s
            return
        if self.hung_s >= SMOOTHING_S:
            self.recovering = 2  # the whole wait of a hang lands in the samples at its end
            self.averages, self.queue, self.wait_ms, self.busy = Averages(), 0.0, 0.0, 0.0
        self.hung_s = 0.0
        if self.recovering:
            self.recovering -= 1
            return
        self._learn(rate, elapsed_s)
        latest = {name: getattr(rate, name) for name in _SMOOTHED}
        vars(self).update(zip(latest, self.averages.smooth(latest, elapsed_s, SMOOTHING_S)))

    def _learn(self, rate: DiskRate, elapsed_s: float) -> None:
        """Learn only while nothing can be queueing, so that overload never becomes normal."""
        if not rate.iops or not rate.wait_ms:
            return
        latency_ms = rate.wait_ms / rate.iops
        # A short burst with a long queue has a small mean queue too, but little busy time.
        alone = rate.queue <= min(LIGHT_QUEUE, 3 * rate.busy / 100 + 0.02)
        if alone or (rate.queue <= OVERLOAD_QUEUE and latency_ms <= 0.25):
            kind = _kind(rate.iops, rate.reads, rate.bandwidth)
            seen, known_ms = self.baselines.get(kind, Baseline())
            seen = min(seen, BASELINE_REQUESTS)
            # Disturbances such as a starved CPU only ever add latency, so slow spells count less.
            new = rate.iops * elapsed_s * (SLOW_WEIGHT if seen and latency_ms > known_ms else 1)
            mean_ms = (seen * known_ms + new * latency_ms) / (seen + new)
            self.baselines[kind] = Baseline(seen + new, mean_ms)

    @property
    def weighted_iops(self) -> float:
        return weighted_iops(self.iops, self.bandwidth)

    @property
    def latency_ms(self) -> float:
        return self.wait_ms / self.iops if self.iops else 0.0

    @property
    def baseline_ms(self) -> Optional[float]:
        """The latency under light load of the kind of I/O that the disk has now."""
        seen, known_ms = self.baselines.get(_kind(self.iops, self.reads, self.bandwidth), (0, 0))
        return known_ms if seen >= MIN_REQUESTS else None

    @property
    def stretch(self) -> float:
        """How many times longer a request takes than it would alone.

        A hook that starts in a flood has no baseline. It then goes by what devices are like:
        a few may serve 12 requests at once in 5 ms each, but none serves 60 at once in 1 ms
        without being saturated. The longer the queue, the less latency it takes as proof.
        """
        assumed_ms = max(1.0, 60 / max(self.queue, 1.0)) / OVERLOAD_STRETCH
        return self.latency_ms / (self.baseline_ms or assumed_ms)

    def overloaded(self, margin: float = 1.0) -> bool:
        return self.queue >= OVERLOAD_QUEUE * margin and self.stretch >= OVERLOAD_STRETCH * margin

    def queueing(self, rate: DiskRate, margin: float) -> bool:
        """Judge one interval alone, for a controller that cannot wait for an average."""
        now = DiskLoad(
            **{name: getattr(rate, name) for name in _SMOOTHED}, baselines=self.baselines
        )
        return now.overloaded(margin)


def _kind(iops: float, reads: float, bandwidth: float) -> str:
    """Latencies compare only between requests of like direction and size."""
    size = (
        "small" if bandwidth < iops * 32768 else "medium" if bandwidth < iops * 262144 else "large"
    )
    return f"{size} {'reads' if 2 * reads >= iops else 'writes'}"
