"""The pool at a glance. It exits 1 if a node is in trouble or a hook is stale.

With --disks, it exits 1 if it names a slow disk.
"""

from __future__ import annotations

import argparse
import gc
import json

from condor_io_hook.admin.pool.summary import ATTRIBUTES, CONSTRAINT, summarize
from condor_io_hook.common.streams import reader_may_leave, say
from condor_io_hook.condor.collector import SlotQuery
from condor_io_hook.node.health.states import OVERLOADED, STALLED


def _disks(arguments: argparse.Namespace) -> int:
    from condor_io_hook.admin.pool import disks as pool_disks

    query = SlotQuery(arguments.pool, pool_disks.CONSTRAINT, pool_disks.ATTRIBUTES)
    from condor_io_hook.admin.pool.disks_text import show  # loads while the collector answers

    summary = pool_disks.summarize(query.slots(), arguments.limit)
    if arguments.json:
        say(json.dumps(summary, allow_nan=False))
    else:
        with reader_may_leave():
            show(summary, arguments.limit)
    return int(bool(summary["SlowDisks"]))


def main(arguments: argparse.Namespace) -> int:
    if arguments.layout:
        from condor_io_hook.admin.install.config_files import SHARE

        layout = str(SHARE / "io-hook.cpf")
        print(json.dumps({"Layout": layout}) if arguments.json else layout)
        return 0
    gc.disable()  # thousands of rows, no cycles, and the process ends with them
    if arguments.disks:
        return _disks(arguments)
    query = SlotQuery(arguments.pool, CONSTRAINT, ATTRIBUTES)
    from condor_io_hook.admin.pool.tables import show  # loads while the collector answers

    summary = summarize(query.slots(), arguments.limit)
    if arguments.json:
        say(json.dumps(summary, allow_nan=False))
    else:
        with reader_may_leave():
            show(summary, arguments.limit)
    states = summary["States"]
    others = summary["StaleHooks"], summary["SharedStorageInTrouble"]
    return int(any((states[OVERLOADED], states[STALLED], *others)))
