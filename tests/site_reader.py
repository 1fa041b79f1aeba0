"""Loading a site's files with HTCondor's own reader, on every version of the bindings."""

import os
import tempfile
from pathlib import Path

from condor_io_hook.admin.install.config_files import ROLES, SHIPPED
from condor_io_hook.common.children import Child, serve
from condor_io_hook.condor.bindings import classad, htcondor

_reader = Child(__name__, "the reader of configurations")


def load(sites, names):
    """Each site is (its file before ours, its file after ours, whether ours are there).

    Return for each the knobs as a startd expands them, and those that doctor would warn of.
    A child does it, as the reader ends the process on an error.
    """
    return [_reader.ask(*site, names) for site in sites]


def slot_ad(knobs, attributes, job):
    """Return an ad with the knobs that are set, as the startd inserts them."""
    ad = classad.ClassAd(attributes)
    ad["TARGET"] = classad.ClassAd(job)
    for name, text in knobs.items():
        if text.strip():
            ad[name] = classad.ClassAd(f"[Value = {text}\n]").lookup("Value")
    return ad


def _answer(before, after, ours, names):
    from condor_io_hook.condor import evaluator, policy_check

    with tempfile.TemporaryDirectory() as directory:
        files = {"50-site": before, "99-z-site": after}
        files.update((name, (SHIPPED / name).read_text()) for name in ROLES["execute"] if ours)
        for name, text in files.items():
            Path(directory, name).write_text(text + "\n")
        Path(directory, ".main").write_text(f"LOCAL_CONFIG_DIR = {directory}\n")
        os.environ["CONDOR_CONFIG"] = f"{directory}/.main"
        htcondor.set_subsystem("STARTD", htcondor.SubsystemType.Startd)
        htcondor.reload_config()
    return {name: evaluator.expand(f"$({name})") for name in names}, policy_check.examine()[1]


if __name__ == "__main__":
    serve(_answer)
