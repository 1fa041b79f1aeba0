"""A real Snakemake, with its own executor for HTCondor."""

import subprocess
import sys

import pytest

from tests.node.access_point import command
from tests.node.node import as_user

SNAKEFILE = """
rule all:
    input: expand("{step}.{n}", step=["align", "plot"], n=range(3))

rule align:
    output: "align.{n}"
    shell: "load read 30 80; touch {output}"

rule plot:
    output: "plot.{n}"
    shell: "sleep 30; touch {output}"
"""
LAUNCHER = '#!/bin/sh\nexec /opt/snakemake/bin/python -m snakemake "$@"\n'


def install_snakemake(node, work):
    """The node reaches nothing, so our pip fetches for its Python. It has its own bindings."""
    version = node.run("python3 -c 'import sys; print(*sys.version_info[:2], sep=\".\")'").strip()
    pip = sys.executable, "-m", "pip", "-q"
    subprocess.run([*pip, "wheel", "-w", work / "wheels", "connection_pool"], check=True)
    install = *pip, "install", "-t", work / "site", "-f", work / "wheels", "--no-compile"
    install += "--python-version", version, "--only-binary", ":all:"
    subprocess.run([*install, "snakemake"], check=True)
    subprocess.run([*install, "--no-deps", "snakemake-executor-plugin-htcondor"], check=True)
    node.run("python3 -m venv --without-pip --system-site-packages /opt/snakemake")
    files = subprocess.check_output(["tar", "-c", "-C", work / "site", "."])
    node.run(f"tar -x -C /opt/snakemake/lib/python{version}/site-packages", files)
    node.write("/usr/local/bin/snakemake", LAUNCHER, "755")


@pytest.mark.not_in_ci(reason="it fetches the latest Snakemake; test_programs.py has its ads")
def test_each_rule_is_a_kind(node, tmp_path):
    node.install()
    install_snakemake(node, tmp_path)
    node.write("/home/alice/Snakefile", SNAKEFILE)
    flags = "--executor htcondor --jobs 6 --seconds-between-status-checks 2"
    node.run(as_user("alice", f"env HOME=/home/alice snakemake {flags}"), timeout=400)
    align, plot = command(node, "workloads")["Kinds"]
    assert [(kind["Program"], kind["Jobs"]) for kind in (align, plot)] == [
        ("snakemake align", 3),
        ("snakemake plot", 3),
    ]
    assert (align["Requests"] > 3000, plot["Requests"]) == (True, 0)
