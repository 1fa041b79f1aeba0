"""Which program a job runs, and which step of its workflow, as far as its ad tells.

/bin/sh -c "python3 -u align.py reads_17.fq"    is    align.py
samtools sort -o out.bam                        is    samtools sort
python -m snakemake --target-jobs plot:n=7      is    snakemake plot
mProject_ID0000042.sh                           is    mProject_ID#.sh

A name that is too coarse does no harm: a kind whose jobs differ is told nothing.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping

ATTRIBUTES = (
    "Cmd", "Arguments", "Args", "DAGNodeName", "JobDescription", "JobBatchName",
    "pegasus_wf_xformation",
)  # fmt: skip
LONGEST_NAME, LONGEST_COMMAND = 60, 1000

_INTERPRETER = re.compile(r"(ba|da|k|z|t?c)?sh|(python|pypy|perl|ruby|php|lua)[\d.]*|Rscript|julia")
# Each runs the first of its arguments that is no option, no number and no setting.
_WRAPPER = re.compile(
    rf"{_INTERPRETER.pattern}|env|exec|time|timeout|nice|ionice|nohup|stdbuf|taskset|numactl|mpirun"
    r"|mpiexec|pegasus-kickstart|apptainer|singularity|(micro)?mamba|conda|uv|run|node|java|octave"
    r"|root"
)
_TAKES_A_VALUE = re.compile(
    r"pegasus-kickstart -[nNRLTioewWsSBlkK]|java -(cp|classpath)|(ba|da|k|z)?sh -[a-z]*o"
    r"|(apptainer|singularity) (-[BHWSo]|--(bind|pwd|home|env|env-file|mount|overlay|workdir))"
    r"|((micro)?mamba|conda) (-n|--name|-p|--prefix)"
)
_HAS_AN_IMAGE = "apptainer", "singularity"
_NO_PROGRAM = re.compile(r"-.*|[\d.]+[smhd]?|\w+=.*")
_PREPARES = {"cd", "source", ".", "export", "set", "module", "mkdir", "ulimit", "echo", "tar", "cp"}
_SUBCOMMAND = re.compile(r"[A-Za-z][A-Za-z_-]{1,29}\d?")
_SERIAL = re.compile(r"(?<![A-Za-z])(?=[a-f-]*\d)[0-9a-f][0-9a-f-]{6,}[0-9a-f](?![A-Za-z])|\d{2,}")
# What mkstemp has made up: for DIRAC's pilots, for the batch gateway of a CE, and by default.
_TEMPORARY = re.compile(r"^(DIRAC_(?=\w+_pilotwrapper)|bl_|tmp\.?)\w{6,12}?(?=_pilotwrapper|\.|$)")
_SNAKEMAKES_RULE = re.compile(r"--target-jobs[ ='\"]+(\w+)")
_SNAKEMAKES_BATCH = re.compile(r"(\w+)-\d+")
_PEGASUS_CLUSTER = re.compile(r"merge_(.+?)(_PID\d+_ID\d+)?")


def program_of(ad: Mapping[str, object], step: str = "") -> str:
    """Return the program, and after a space its step, if the site or the ad names one."""
    node = text_of(ad, "DAGNodeName").rpartition("+")[2]  # a splice puts its own name first
    if transformation := text_of(ad, "pegasus_wf_xformation"):
        program, merged = _name(transformation.replace(" ", "_")), _PEGASUS_CLUSTER.fullmatch(node)
        step = step or (merged[1] if merged and program.startswith("pegasus::") else "")
    else:
        arguments = text_of(ad, "Arguments") or text_of(ad, "Args")
        program, task = _of_command(text_of(ad, "Cmd").replace(" ", "_"), arguments)
        rule = _SNAKEMAKES_RULE.search(arguments)
        step = step or (rule[1] if rule else task or _stem(node) or _label(ad))
    return f"{program} {step[:LONGEST_NAME]}" if step else program


def text_of(ad: Mapping[str, object], name: str) -> str:
    value = ad.get(name.lower())
    return value[:LONGEST_COMMAND] if isinstance(value, str) and value[:6] != "/Expr(" else ""


def _label(ad: Mapping[str, object]) -> str:
    """Most names of a batch are those of a run, and not of a step."""
    batch = _SNAKEMAKES_BATCH.fullmatch(text_of(ad, "JobBatchName"))
    return _stem(text_of(ad, "JobDescription")) or (batch[1] if batch else "")


def _of_command(executable: str, arguments: str) -> tuple[str, str]:
    """Of a shell's several commands, the first that does not just prepare the others counts."""
    first = arguments.split(None, 1)[:1]
    if not _runs_another(executable, first):
        return _with_task(executable, first)
    arguments = arguments.replace("'", " ").replace('"', " ")
    for command in re.split(r"&&|\|\||[;|\n]", arguments):
        if found := _behind(executable, command.split()):
            return found
    return _with_task(executable, [])


def _behind(wrapper: str, words: list[str]) -> tuple[str, str] | None:
    wrapper, image = wrapper.rpartition("/")[2], None
    numbered: Iterator[tuple[int, str]] = enumerate(words, 1)
    for after, word in numbered:
        following = words[after : after + 1]
        if _TAKES_A_VALUE.fullmatch(f"{wrapper} {word}"):
            next(numbered, None)
        elif word in _PREPARES or word.startswith("activate"):
            return None
        elif word in ("run", "exec") or _NO_PROGRAM.fullmatch(word):
            pass
        elif wrapper in _HAS_AN_IMAGE:
            wrapper, image = "", word
        elif _runs_another(word, following):
            wrapper = word.rpartition("/")[2]
        else:
            return _with_task(word, following)
    return _with_task(image, []) if image else None


def _runs_another(path: str, following: list[str]) -> bool:
    """A site's own launcher shows itself by the interpreter that it is given."""
    return bool(
        _WRAPPER.fullmatch(path.rpartition("/")[2])
        or (following and _INTERPRETER.fullmatch(following[0].rpartition("/")[2]))
    )


def _with_task(path: str, words: list[str]) -> tuple[str, str]:
    task = words[0] if words and _SUBCOMMAND.fullmatch(words[0]) else ""
    return _name(path.rpartition("/")[2]) or "?", task


@functools.lru_cache(4096)
def _name(text: str) -> str:
    """The patterns take more than linear time, so they get only what can be left of the name."""
    return _SERIAL.sub("#", _TEMPORARY.sub(r"\1#", text[: 2 * LONGEST_NAME]))[:LONGEST_NAME]


def _stem(name: str) -> str:
    """Return align for the DAG's nodes align_7 and align:12."""
    return re.split(r"[\d\s]", name, maxsplit=1)[0].rstrip("_-.:/#(")
