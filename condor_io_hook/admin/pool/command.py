"""The pool at a glance. It exits 1 if a node is in trouble or a hook is stale.

With --disks, it exits 1 if it names a slow disk.
"""

from __future__ import annotations

import argparse
import gc
import json
from collections.abc import Callable

from condor_io_hook.admin.pool import slots
from condor_io_hook.common.streams import reader_may_leave, say
from condor_io_hook.condor.collector import SlotQuery
from condor_io_hook.node.health.states import TROUBLED


def _print(found: slots.Row, show: Callable[..., None], arguments: argparse.Namespace) -> None:
    if arguments.json:
        say(json.dumps(found, allow_nan=False))
    else:
        with reader_may_leave():
            show(found, arguments.limit)


def _nodes(arguments: argparse.Namespace) -> int:
    query = SlotQuery(arguments.pool, slots.CONSTRAINT, slots.ATTRIBUTES)
    from condor_io_hook.admin.pool import summary, tables  # they load while the collector answers

    found = summary.summarize(query.slots(), arguments.limit)
    _print(found, tables.show, arguments)
    troubled = (found["States"][state] for state in TROUBLED)
    return int(any((*troubled, found["StaleHooks"], found["SharedStorageInTrouble"])))


def _disks(arguments: argparse.Namespace) -> int:
    from condor_io_hook.admin.pool import disks

    query = SlotQuery(arguments.pool, disks.CONSTRAINT, disks.ATTRIBUTES)
    from condor_io_hook.admin.pool import disks_text

    found = disks.summarize(query.slots(), arguments.limit)
    _print(found, disks_text.show, arguments)
    return int(bool(found["SlowDisks"]))


def main(arguments: argparse.Namespace) -> int:
    if arguments.layout:
        from condor_io_hook.admin.install.config_files import SHARE

        layout = str(SHARE / "io-hook.cpf")
        print(json.dumps({"Layout": layout}) if arguments.json else layout)
        return 0
    gc.disable()  # thousands of rows, no cycles, and the process ends with them
    return _disks(arguments) if arguments.disks else _nodes(arguments)
