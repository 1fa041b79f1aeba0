"""The pool at a glance. It exits 1 if a node is in trouble or a hook is stale."""

from __future__ import annotations

import argparse
import gc
import json

from condor_io_hook.cli.streams import reader_may_leave, say
from condor_io_hook.condor.collector import Query
from condor_io_hook.model.pool import summarize
from condor_io_hook.model.states import OVERLOADED, STALLED


def main(arguments: argparse.Namespace) -> int:
    if arguments.layout:
        from condor_io_hook.condor.config_files import SHARE

        layout = str(SHARE / "io-hook.cpf")
        print(json.dumps({"Layout": layout}) if arguments.json else layout)
        return 0
    gc.disable()  # thousands of rows, no cycles, and the process ends with them
    query = Query(arguments.pool)
    from condor_io_hook.output.pool_view import show  # loads while the collector answers

    summary = summarize(query.slots(), arguments.limit)
    if arguments.json:
        say(json.dumps(summary))
    else:
        with reader_may_leave():
            show(summary, arguments.limit)
    states = summary["States"]
    return int(any((states[OVERLOADED], states[STALLED], summary["StaleHooks"])))
