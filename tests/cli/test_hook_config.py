"""The resident hook while HTCondor's configuration cannot be read, and its last words."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from condor_io_hook.hook import StateFile
from condor_io_hook.node.store.last_config import last_config_file
from condor_io_hook.node.store.state import state_directory
from tests.stored import put

# The hook with shorter waits, and with syslog on its standard error.
PROGRAM = """
import sys, syslog
from condor_io_hook.cli import main
from condor_io_hook.node import hook_config
from tests.stored import put
syslog.syslog = lambda level, line: print(line, file=sys.stderr)
hook_config.RETRY_S, hook_config.PATIENCE_S = 0.2, {patience_s}
{more}
sys.exit(main.main({arguments}))
"""
RUN = ["run", "--json", "--interval", "0.1"]


@pytest.fixture
def start(condor_config, tmp_path):
    """Start hooks as a startd does."""
    with contextlib.ExitStack() as stack:

        def start(patience_s=60, more="", arguments=RUN):
            program = PROGRAM.format(patience_s=patience_s, more=more, arguments=arguments)
            hook = subprocess.Popen(
                [sys.executable, "-c", program],
                env={**os.environ, "CONDOR_INHERIT": f"{os.getpid()} <127.0.0.1:1> 0 0"},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            stack.enter_context(hook)
            stack.callback(hook.kill)
            return hook

        yield start
    state = StateFile(state_directory("", os.geteuid()), f" {tmp_path}/execute")
    for path in state.path, last_config_file("").path:
        Path(path).unlink(missing_ok=True)


def next_ad(hook):
    return json.loads(hook.stdout.readline())


def last_words(hook, stop=None):
    if stop:
        hook.send_signal(stop)
    return hook.communicate(timeout=60)[1]


@pytest.mark.parametrize("fault", ["hangs", "fails"])
def test_it_goes_on_with_the_last_knobs_says_so_and_tries_again(
    start, condor_config, tmp_path, fault
):
    condor_config("IO_HOOK_ADMIT = 1 < 2")
    first = start()
    assert next_ad(first)["ExecuteIOEnforcing"] == ["admit"]
    assert "the hook exits on SIGTERM" in last_words(first, signal.SIGTERM)

    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    waits = f"include command : /bin/cat {pipe}\nIO_HOOK_DRAIN = true"
    condor_config(waits if fault == "hangs" else "this is no setting")
    hook = start(patience_s=0.5 if fault == "hangs" else 60, more="hook_config.TIMEOUT_S = 4")
    ad = next_ad(hook)
    assert (ad["ExecuteIOEnforcing"], ad["Directory"]) == (["admit"], f"{tmp_path}/execute")
    assert "last knobs that it read, as it cannot read HTCondor's" in ad["ExecuteIOProblem"]
    assert ("takes over" if fault == "hangs" else "condor_config") in ad["ExecuteIOProblem"]

    condor_config("IO_HOOK_DRAIN = true")
    ad = next(ad for ad in map(json.loads, hook.stdout) if ad["ExecuteIOEnforcing"] != ["admit"])
    os.close(os.open(pipe, os.O_RDWR))  # which ends the waiting command
    assert ad["ExecuteIOEnforcing"] == ["drain"]
    assert "cannot read HTCondor's configuration" not in ad["ExecuteIOProblem"]
    assert "the hook exits on SIGTERM" in last_words(hook, signal.SIGTERM)


def reconfigured(hook, condor_config, defence, more=""):
    condor_config(f"IO_HOOK_{defence} = true\n{more}")
    hook.send_signal(signal.SIGHUP)
    return next(
        ad for ad in map(json.loads, hook.stdout) if ad.get("ExecuteIOEnforcing") == [defence]
    )


def test_it_follows_reconfigs_in_one_process_and_leaves_nothing_behind(
    start, condor_config, tmp_path
):
    hook, held = start(), []
    next_ad(hook)
    process = psutil.Process(hook.pid)

    def holds():
        next_ad(hook)
        return process.num_fds(), process.num_threads(), len(process.children())

    more = f"IO_HOOK_WATCH = {tmp_path}\nIO_HOOK_RECORD = 1MB\nLOG = {tmp_path}\nSPOOL = {tmp_path}"
    for defence in ["drain", "admit"] * 4:
        reconfigured(hook, condor_config, defence, more)
        held.append([min(counts) for counts in zip(*(holds() for _ in range(4)))])
    assert all(last <= max(first) for *first, last in zip(*held[:3], held[-1])), held


def test_a_reconfig_that_cannot_be_read_is_named_and_changes_nothing(start, condor_config):
    hook = start()
    next_ad(hook)
    reconfigured(hook, condor_config, "drain")
    condor_config("this is no setting")
    hook.send_signal(signal.SIGHUP)
    ad = next(ad for ad in map(json.loads, hook.stdout) if "last knobs" in ad["ExecuteIOProblem"])
    assert ad["ExecuteIOEnforcing"] == ["drain"]
    assert "last knobs" not in reconfigured(hook, condor_config, "admit")["ExecuteIOProblem"]


@pytest.mark.parametrize("change", ["code", "cron job"])
def test_it_exits_for_a_reconfig_that_brings_another_program(
    start, condor_config, tmp_path, change
):
    (ours := tmp_path / "__init__.py").touch()
    time.sleep(0.05)
    hook = start(more=f"hook_config.condor_io_hook.__file__ = '{ours}'")
    next_ad(hook)
    reconfigured(hook, condor_config, "drain")
    if change == "code":
        (tmp_path / "execute" / "new.py").touch()
    else:
        condor_config("STARTD_CRON_IOHOOK_ARGS = run --interval 5")
    assert f"exits for a reconfig, since its {change} has changed" in last_words(
        hook, signal.SIGHUP
    )


@pytest.mark.parametrize(
    ("site", "more", "arguments", "reason"),
    [
        ("no setting", "hook_config.ask_knobs = lambda *_: (_ for _ in ()).throw(main.Problem(''))",
         RUN, "cannot read HTCondor's configuration"),
        ("", "", ["run", "--frob"], "STARTD_CRON_IOHOOK_ARGS"),
        ("", "sys.modules['condor_io_hook.hook'] = None", RUN, "ModuleNotFoundError"),
        ("", "import condor_io_hook.hook as m; m.Monitor.step = lambda *_: 1 / 0", RUN,
         "ZeroDivisionError"),
    ],
)  # fmt: skip
def test_every_failure_leaves_its_reason(start, condor_config, site, more, arguments, reason):
    condor_config(site)
    hook = start(more=more, arguments=arguments)
    (line,) = [line for line in last_words(hook).splitlines() if "the hook exits" in line]
    assert (reason in line, hook.returncode > 0) == (True, True)


def test_a_startd_that_has_gone_is_a_reason_too(start):
    hook = start()
    hook.stdout.close()
    assert "the hook exits: the startd no longer reads its ads" in hook.stderr.read()


def test_last_knobs_that_are_damaged_are_set_aside_and_that_is_said(start):
    put(path := last_config_file("").path, b'{"format": 1, "knobs": {"A": 1}}')
    assert f"was set aside as {path}.damaged" in next_ad(start())["ExecuteIOProblem"]
    os.unlink(f"{path}.damaged")
