"""Amounts of I/O, and their rates."""

from collections.abc import Iterable
from typing import NamedTuple

REQUEST_BYTES = 128 << 10


def weighted_iops(iops: float, bandwidth: float) -> float:
    """Put small and large requests on one scale: moving 128 KiB counts as one more request.

    That is about where bandwidth takes over from IOPS, on spinning disks and on flash.
    """
    return iops + bandwidth / REQUEST_BYTES


class Rate(NamedTuple):
    """All are per second."""

    reads: float = 0.0
    writes: float = 0.0
    read_bytes: float = 0.0
    write_bytes: float = 0.0

    @property
    def iops(self) -> float:
        return self.reads + self.writes

    @property
    def bandwidth(self) -> float:
        return self.read_bytes + self.write_bytes

    @property
    def weighted(self) -> float:
        return weighted_iops(self.reads + self.writes, self.read_bytes + self.write_bytes)

    def times(self, factor: float) -> "Rate":
        return Rate(*(each * factor for each in self))

    def without_copies(self, copies: int) -> "Rate":
        return Rate(self.reads, self.writes / copies, self.read_bytes, self.write_bytes / copies)


class Counts(NamedTuple):
    """A cgroup's totals, or what it has added to them."""

    reads: float
    writes: float
    read_bytes: float
    write_bytes: float

    def minus(self, other: "Counts") -> "Counts":
        return Counts(*(mine - theirs for mine, theirs in zip(self, other)))

    def beyond(self, other: "Counts") -> "Counts":
        """As `minus`, but nothing goes below zero."""
        return Counts(*(max(0, mine - theirs) for mine, theirs in zip(self, other)))

    def times(self, factor: float) -> "Counts":
        return Counts(*(each * factor for each in self))

    def without_copies(self, copies: int) -> "Counts":
        """Leave out the copies that an array makes of each write."""
        return Counts(self.reads, self.writes / copies, self.read_bytes, self.write_bytes / copies)

    def per_second(self, elapsed_s: float) -> Rate:
        reads, writes, read_bytes, write_bytes = self
        return Rate(
            reads / elapsed_s, writes / elapsed_s, read_bytes / elapsed_s, write_bytes / elapsed_s
        )


NOTHING = Counts(0, 0, 0, 0)
IDLE = Rate()


def sum_of_counts(each: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(NOTHING, *each)))


def sum_of_rates(each: Iterable[Rate]) -> Rate:
    return Rate(*map(sum, zip(IDLE, *each)))
