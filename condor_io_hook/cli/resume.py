"""End a pause."""

from condor_io_hook.cli.pause import main

__all__ = ["main"]
