"""Telling programs apart by their job ads."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_io_hook.access_point import programs
from condor_io_hook.access_point.job_ads import Naming
from condor_io_hook.access_point.programs import LONGEST_NAME, program_of
from condor_io_hook.common.errors import BadInput

COMMANDS = {
    "/home/a/run3/align reads_17.fq": "align",
    "/usr/bin/samtools sort -o out.bam": "samtools sort",
    "/bin/sh -c 'python3 -u align.py reads_17.fq'": "align.py",
    "/bin/bash -c 'cd /x && source env.sh; ./bwa mem ref.fa | gzip'": "bwa mem",
    "/bin/bash -eo pipefail step2.sh 17": "step2.sh",
    "/usr/bin/env OMP_NUM_THREADS=4 nice -n 10 timeout 2h plot.R": "plot.R",
    "/usr/bin/python3.11 -m fit.main --seed 4": "fit.main",
    "/usr/bin/java -Xmx4g -cp lib/a.jar -jar gatk.jar HaplotypeCaller": "gatk.jar HaplotypeCaller",
    "/usr/bin/apptainer exec -B /data:/data docker://x/y blastp -db nr": "blastp",
    "/usr/bin/apptainer exec /cvmfs/images/base:el9 python3 fit.py": "fit.py",
    "/usr/bin/singularity run --nv --bind /a /images/fit.sif": "fit.sif",
    "/site/launch python3 fit.py": "fit.py",
    "/usr/bin/python3 -m snakemake --snakefile S --target-jobs 'plot:n=7' -c1": "snakemake plot",
    "/x/DIRAC_k3_x9qa_pilotwrapper.py": "DIRAC_#_pilotwrapper.py",
    "/x/DIRAC_Zqwxyz_pilotwrapper.py": "DIRAC_#_pilotwrapper.py",
    "/opt/bin/conda run -n ml python train.py": "train.py",
    "/usr/bin/pegasus-kickstart -n mAdd -N ID07 -R local /bin/mAdd -e": "mAdd",
    "/x/mProject_ID0000042.sh": "mProject_ID#.sh",
    "/x/job-3fa85f64-5717-4562-b3fc-2c963f66afa6.sh": "job-#.sh",
    "/bin/bash": "bash",
}


@pytest.mark.parametrize("name", ["arguments", "args"])
@pytest.mark.parametrize(("command", "program"), COMMANDS.items())
def test_the_program_behind_a_command(command, program, name):
    executable, _, arguments = command.partition(" ")
    assert program_of({"cmd": executable, name: arguments}) == program


@pytest.mark.parametrize(
    ("ad", "program"),
    [
        ({"cmd": "merge_01.sh", "pegasus_wf_xformation": "montage::mAdd:3.3"}, "montage::mAdd:3.3"),
        ({"cmd": "wrap.sh", "args": "in/7.dat", "dagnodename": "part+align_7"}, "wrap.sh align"),
        ({"cmd": "wrap.sh", "args": "sort", "dagnodename": "A"}, "wrap.sh sort"),
        ({"cmd": "snakejob.sh", "jobbatchname": "align-17"}, "snakejob.sh align"),
        ({"cmd": "run.sh", "jobbatchname": "Tuesday"}, "run.sh"),
        ({"cmd": "run.sh", "jobdescription": "align (7)"}, "run.sh align"),
        (
            {"pegasus_wf_xformation": "pegasus::seqexec", "dagnodename": "merge_m2Add_PID1_ID7"},
            "pegasus::seqexec m2Add",
        ),
        ({"cmd": "/Expr(strcat(a, b))/", "args": 5}, "?"),
    ],
)
def test_what_a_workflow_says_of_it(ad, program):
    assert program_of(ad) == program


@pytest.mark.parametrize(
    ("knob", "ad", "program"),
    [
        ("Step", {"step": "align"}, "run.sh align"),
        (r'regexps("/(\w+)$", Iwd, "\1")', {"iwd": "/work/plot"}, "run.sh plot"),
        ("RequestMemory / 1000", {"requestmemory": 4096}, "run.sh 4"),
        ("Step", {"dagnodename": "sort_1"}, "run.sh sort"),
        ("Step", {"step": "/Expr(Step)/"}, "run.sh"),
    ],
)
def test_a_site_can_name_the_step(knob, ad, program):
    assert Naming(knob).program({"cmd": "run.sh", **ad}) == program


def test_a_knob_that_is_no_expression_is_named():
    with pytest.raises(BadInput, match=r"IO_HOOK_KIND = Step \+ is not"):
        Naming("Step +")


@pytest.mark.parametrize("name", programs.ATTRIBUTES)
@pytest.mark.parametrize("filler", ["-", "a-", "1 ", "env "])
def test_only_the_start_of_a_long_text_counts(name, filler):
    """The patterns would take hours on all of it."""
    short, long = ({"cmd": "env", name.lower(): filler * n} for n in (1000, 10**6))
    assert program_of(long) == program_of(short)


@given(st.text(), st.sampled_from(["sh", "x", "", "java"]), st.text())
def test_any_text_gives_a_short_name(arguments, executable, node):
    name = program_of({"cmd": executable, "args": arguments, "dagnodename": node})
    assert 0 < len(name) <= 2 * LONGEST_NAME + 1
