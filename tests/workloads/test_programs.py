"""Telling programs apart by their job ads."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_io_hook.access_point.learner.programs import LONGEST_NAME, family_of, program_of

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
        ({"cmd": "/Expr(strcat(a, b))/", "args": 5}, "?"),
    ],
)
def test_what_a_workflow_says_of_it(ad, program):
    assert program_of(ad) == program


def test_a_family_differs_by_numbers_and_by_its_first_word():
    assert family_of("job_7.sh liver") == family_of("job_#.sh lung") != family_of("plot_7.sh")


@given(st.text(), st.sampled_from(["sh", "x", "", "java"]), st.text())
def test_any_text_gives_a_short_name(arguments, executable, node):
    name = program_of({"cmd": executable, "args": arguments, "dagnodename": node})
    assert 0 < len(name) <= 2 * LONGEST_NAME + 1
