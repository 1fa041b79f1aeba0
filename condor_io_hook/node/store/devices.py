"""How many devices the files of what is learned and measured keep."""

from typing import TypeVar

T = TypeVar("T")

MOST_DEVICES = 1024
MOST_ABSENT = 64  # the devices that have gone, and may come back
HUNG_DISK = "see with iostat -x and dmesg what holds up the disk under that file"


def merged(present: dict[str, T], earlier: dict[str, T]) -> dict[str, T]:
    """The devices that are here come first, so those that have been gone longest drop out."""
    absent = [item for item in earlier.items() if item[0] not in present]
    return dict([*present.items(), *absent[:MOST_ABSENT]][:MOST_DEVICES])
