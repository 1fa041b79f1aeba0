"""A real Snakemake, with its own executor for HTCondor."""

import pytest

from tests.node.access_point import command
from tests.node.node import as_user
from tests.node.packages import add_python

SNAKEFILE = """
rule all:
    input: expand("{step}.{n}", step=["align", "plot"], n=range(3))

rule align:
    output: "align.{n}"
    shell: "/usr/local/bin/load read 30 80; touch {output}"

rule plot:
    output: "plot.{n}"
    shell: "sleep 30; touch {output}"
"""
LIBRARIES = "snakemake", "snakemake-executor-plugin-htcondor"


@pytest.mark.not_in_ci("it fetches the latest Snakemake; test_programs.py has its ads")
def test_each_rule_is_a_kind(node, tmp_path):
    node.install()
    add_python(node, "3.12", LIBRARIES, "/opt/python/lib/python3.12/site-packages", tmp_path)
    node.write("/home/alice/Snakefile", SNAKEFILE)
    flags = "--executor htcondor --jobs 6 --seconds-between-status-checks 2"
    flags += " --default-resources getenv=True"  # its jobs need a PATH
    snakemake = "env HOME=/home/alice /opt/python/bin/python -m snakemake"
    node.run(as_user("alice", f"{snakemake} {flags}"), timeout=400)
    align, plot = command(node, "workloads")["Kinds"]
    assert [(kind["Program"], kind["Jobs"]) for kind in (align, plot)] == [
        ("snakemake align", 3),
        ("snakemake plot", 3),
    ]
    assert (align["Requests"] > 3000, plot["Requests"]) == (True, 0)
