"""The pool at a glance. It exits 1 if a node is in trouble or a hook is stale.

With --disks, it exits 1 if it names a slow disk.
"""

from __future__ import annotations

import argparse
import gc
import json

from condor_io_hook.admin.pool import disks, slots, summary
from condor_io_hook.common.streams import reader_may_leave, say
from condor_io_hook.condor.collector import SlotQuery
from condor_io_hook.node.health.states import TROUBLED


def main(arguments: argparse.Namespace) -> int:
    if arguments.layout:
        from condor_io_hook.admin.install.config_files import SHARE

        layout = str(SHARE / "io-hook.cpf")
        print(json.dumps({"Layout": layout}) if arguments.json else layout)
        return 0
    gc.disable()  # thousands of rows, no cycles, and the process ends with them
    asked = disks if arguments.disks else slots
    query = SlotQuery(arguments.pool, asked.CONSTRAINT, asked.ATTRIBUTES)
    from condor_io_hook.admin.pool import disks_text, tables  # load while the collector answers

    found = (disks if arguments.disks else summary).summarize(query.slots(), arguments.limit)
    if arguments.json:
        say(json.dumps(found, allow_nan=False))
    else:
        with reader_may_leave():
            (disks_text if arguments.disks else tables).show(found, arguments.limit)
    if arguments.disks:
        return int(bool(found["SlowDisks"]))
    troubled = (found["States"][state] for state in TROUBLED)
    return int(any((*troubled, found["StaleHooks"], found["SharedStorageInTrouble"])))
