"""Make every defence on this node only watch for a time, or end that."""

from __future__ import annotations

import argparse
import json

from condor_io_hook.common.accounts import become_condor, condor_uid, is_root_or_condor
from condor_io_hook.common.atomic import let_everyone_read
from condor_io_hook.common.errors import Problem
from condor_io_hook.condor.config import read_config
from condor_io_hook.node.publish.sentences import paused
from condor_io_hook.node.store.pause import PauseFile
from condor_io_hook.node.store.state import state_directory

FLOOD = "Jobs that admission is holding back will now flood in, and will stay after the pause."


def main(arguments: argparse.Namespace) -> int:
    if not is_root_or_condor():  # guard
        raise Problem(f"only root and user condor can {arguments.command} the defences")
    directory = state_directory(read_config().knobs.get("RUN", ""), condor_uid())
    become_condor()  # guard: None
    let_everyone_read()
    try:
        if arguments.command == "pause":
            until = PauseFile(directory).begin(arguments.seconds)
            text = f"Paused: {paused(until)}. Fixed and background limits still hold. {FLOOD}"
        else:
            until, ended = None, PauseFile(directory).end()
            text = "Resumed: the defences that are on act again." if ended else "No pause was on."
    except OSError as error:
        raise Problem(f"cannot write in {directory}: {error.strerror}") from None
    print(json.dumps({"PausedUntil": until}) if arguments.json else text)
    return 0
