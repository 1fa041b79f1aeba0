"""Which program a job runs, as far as its ad tells.

/bin/sh -c "python3 -u align.py reads_17.fq"    is    align.py
samtools sort -o out.bam                        is    samtools sort
mProject_ID0000042.sh                           is    mProject_ID#.sh
"""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Mapping

ATTRIBUTES = "Cmd", "Arguments", "Args", "DAGNodeName", "pegasus_wf_xformation"
LONGEST_NAME, LONGEST_COMMAND = 60, 1000

# Each runs the first of its arguments that is no option, no number and no setting.
_WRAPPER = re.compile(
    r"(ba|da|k|z|t?c)?sh|env|exec|time|timeout|nice|ionice|nohup|stdbuf|taskset|numactl|mpirun"
    r"|mpiexec|pegasus-kickstart|apptainer|singularity|(micro)?mamba|conda|uv|run"
    r"|(python|pypy|perl|ruby|php|lua)[\d.]*|Rscript|julia|node|java|octave|root"
)
_TAKES_A_VALUE = re.compile(
    r"pegasus-kickstart -[nNRLTioewWsSBlkK]|java -(cp|classpath)|(ba|da|k|z)?sh -[a-z]*o"
    r"|(apptainer|singularity) (-B|--bind|--pwd|-H|--env)"
    r"|((micro)?mamba|conda) (-n|--name|-p|--prefix)"
)
_NO_PROGRAM = re.compile(r"-.*|[\d.]+[smhd]?|\w+=.*|.*\.(sif|simg|img)|\w+://.*")
_PREPARES = {"cd", "source", ".", "export", "set", "module", "mkdir", "ulimit", "echo", "tar", "cp"}
_SUBCOMMAND = re.compile(r"[A-Za-z][A-Za-z_-]{1,29}\d?")
_SERIAL = re.compile(r"(?<![A-Za-z])(?=[a-f-]*\d)[0-9a-f][0-9a-f-]{6,}[0-9a-f](?![A-Za-z])|\d{2,}")


def program_of(ad: Mapping[str, object]) -> str:
    """Return the program, and after a space what it was told to do, if that is a plain word."""
    if transformation := _text(ad, "pegasus_wf_xformation"):
        return _name(transformation.replace(" ", "_"))
    arguments = _text(ad, "Arguments") or _text(ad, "Args")
    program, task = _of_command(_text(ad, "Cmd").replace(" ", "_"), arguments)
    if not task and (node := _text(ad, "DAGNodeName")):
        task = _stem(node.rpartition("+")[2])  # a splice puts its own name first
    return sys.intern(f"{program} {task}" if task else program)


def family_of(program: str) -> str:
    """Return what programs share that may differ only by the name or the number of their data."""
    return re.sub(r"[\d#]+", "#", program.partition(" ")[0])


def _text(ad: Mapping[str, object], name: str) -> str:
    value = ad.get(name.lower())
    return value[:LONGEST_COMMAND] if isinstance(value, str) and value[:6] != "/Expr(" else ""


def _of_command(executable: str, arguments: str) -> tuple[str, str]:
    """Of a shell's several commands, the first that does not just prepare the others counts."""
    if not _is_wrapper(executable):
        return _with_task(executable, arguments.split(None, 1))
    arguments = arguments.replace("'", " ").replace('"', " ")
    for command in re.split(r"&&|\|\||[;|\n]", arguments):
        wrapper, words = executable, command.split()
        while words:
            word, *words = words
            if _TAKES_A_VALUE.fullmatch(f"{wrapper.rpartition('/')[2]} {word}"):
                words = words[1:]
            elif word in _PREPARES or word.startswith("activate"):
                break
            elif _is_wrapper(word):
                wrapper = wrapper if word in ("run", "exec") else word
            elif not _NO_PROGRAM.fullmatch(word):
                return _with_task(word, words)
    return _with_task(executable, [])


def _is_wrapper(path: str) -> bool:
    return bool(_WRAPPER.fullmatch(path.rpartition("/")[2]))


def _with_task(path: str, words: list[str]) -> tuple[str, str]:
    task = words[0] if words and _SUBCOMMAND.fullmatch(words[0]) else ""
    return _name(path.rpartition("/")[2]) or "?", task


@functools.lru_cache(4096)
def _name(text: str) -> str:
    return _SERIAL.sub("#", text)[:LONGEST_NAME]


def _stem(node: str) -> str:
    """Return align for the DAG's nodes align_7 and align:12."""
    return re.split(r"[\W_]*\d|\s", node, maxsplit=1)[0][:LONGEST_NAME]
