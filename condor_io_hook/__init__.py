"""Disk load averages and disk-aware policy for HTCondor execution points."""

__version__ = "1.1.0"
