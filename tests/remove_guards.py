"""Take each guard of the root code out of a copy, and see that a test fails.

Run it as: python -m tests.remove_guards

A guard is marked where it stands, by a comment at the end of its line:

    # guard        Each condition and each flag on the line is taken out in turn.
    # guard: CODE  The value that begins on the line is replaced with CODE.
"""

import ast
import itertools
import os
import queue
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import coverage

from tests import PROJECT

MARK = re.compile(r"  # guard(?:: (.+))?$")
PYTEST = [sys.executable, "-m", "pytest", "-qx", "-m", "guard", "-p", "no:cacheprovider"]
TESTS_FAILED = 1  # pytest's exit status
_HOLDERS = ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Return, ast.Expr, ast.keyword


class Removal(NamedTuple):
    file: Path
    part: ast.expr
    replacement: str

    def applied_to(self, source):
        lines, part = source.splitlines(keepends=True), self.part
        before = b"".join(lines[: part.lineno - 1]) + lines[part.lineno - 1][: part.col_offset]
        after = lines[part.end_lineno - 1][part.end_col_offset :] + b"".join(
            lines[part.end_lineno :]
        )
        return before + f"({self.replacement})".encode() + after

    def __str__(self):
        return f"{self.file}:{self.part.lineno}: {self.replacement} for {ast.unparse(self.part)}"


def _conditions(node):
    """Yield each part of the node that can be taken out, with what then stands in its place."""
    if isinstance(node, ast.BoolOp):
        yield from ((part, str(isinstance(node.op, ast.And))) for part in node.values)
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        yield node.right, "0"
    elif isinstance(node, ast.keyword) and isinstance(getattr(node.value, "value", 0), bool):
        yield node.value, str(not node.value.value)
    elif isinstance(node, (ast.If, ast.IfExp, ast.comprehension)):
        tests = node.ifs if isinstance(node, ast.comprehension) else [node.test]
        plain = [test for test in tests if not isinstance(test, ast.BoolOp)]
        yield from itertools.product(plain, ("True", "False"))


def removals(file, source):
    nodes = list(ast.walk(ast.parse(source)))
    for number, line in enumerate(source.splitlines(), 1):
        if not (mark := MARK.search(line)):
            continue
        if mark[1]:
            values = [node.value for node in nodes if isinstance(node, _HOLDERS) and node.value]
            found = [(value, mark[1]) for value in values if value.lineno == number][:1]
        else:
            found = [
                pair for node in nodes for pair in _conditions(node) if pair[0].lineno == number
            ]
        assert found, f"{file}:{number} is marked as a guard, but has nothing to take out"
        yield from (Removal(file, *pair) for pair in found)


def _copy(directory):
    for name in "condor_io_hook", "tests", "benchmarks", "tools", "docs":
        shutil.copytree(PROJECT / name, directory / name)
    shutil.copy(PROJECT / "setup.cfg", directory)
    return directory


def _control(copy):
    """Return the lines that each test runs. One that fails with all guards proves nothing."""
    flags = ["-n", "2", "--cov=condor_io_hook", "--cov-context=test", "--cov-report="]
    subprocess.run([*PYTEST, *flags], cwd=copy, check=True)
    (data := coverage.CoverageData(copy / ".coverage")).read()
    return {
        (Path(file).relative_to(copy), number): {name.rpartition("|")[0] for name in names} - {""}
        for file in data.measured_files()
        for number, names in data.contexts_by_lineno(file).items()
    }


def _is_noticed(removal, copy, likely_tests):
    """The likely tests are a shortcut: they miss what runs in a child, or at an import."""
    path = copy / removal.file
    source = path.read_bytes()
    try:
        _put(path, removal.applied_to(source))
        for tests in ([likely_tests] if likely_tests else []) + [[]]:
            done = subprocess.run([*PYTEST, *tests], cwd=copy, capture_output=True, timeout=300)
            if done.returncode:  # a replacement that no longer fits its code shows nothing
                return done.returncode == TESTS_FAILED and b"NameError" not in done.stdout
        return False
    finally:
        _put(path, source)


def _put(path, source):
    path.write_bytes(source)
    for compiled in path.parent.glob(f"__pycache__/{path.stem}.*"):
        compiled.unlink()


def main():
    files = sorted(path.relative_to(PROJECT) for path in PROJECT.glob("condor_io_hook/**/*.py"))
    wanted = [each for file in files for each in removals(file, (PROJECT / file).read_text())]
    wanted = [each for each in wanted if re.search("|".join(sys.argv[1:]), str(each))]
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        tests_of, copies = _control(_copy(Path(work, "control"))), queue.Queue()
        lengths = Counter(test for tests in tests_of.values() for test in tests)
        for number in range(os.cpu_count()):
            copies.put(shutil.copytree(Path(work, "control"), Path(work, str(number))))

        def is_noticed(removal):
            tests = tests_of.get((removal.file, removal.part.lineno), ())
            noticed = _is_noticed(removal, copy := copies.get(), sorted(tests, key=lengths.get))
            copies.put(copy)
            return noticed

        missed = [
            each for each, noticed in zip(wanted, pool.map(is_noticed, wanted)) if not noticed
        ]
    print(*(f"no test fails with {each}" for each in missed), sep="\n")
    print(f"{len(wanted) - len(missed)} of {len(wanted)} removed guards were noticed")
    sys.exit(bool(missed or not wanted))


if __name__ == "__main__":
    main()
