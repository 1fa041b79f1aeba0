"""The helper for threads, the one for children, and that nothing else starts either."""

import re
import sys
import threading

import pytest

from condor_io_hook.common.children import Child, Crashed, Late, NotStarted, Process, ask_once
from condor_io_hook.common.errors import Problem
from condor_io_hook.common.threads import Worker
from tests import PROJECT

SERVER = """
import os, time
from condor_io_hook.common.children import serve
serve(lambda code, *more: eval(code))
"""


@pytest.fixture
def child(tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    child = Child("server", "the child", environment={"PYTHONPATH": str(tmp_path)})
    yield child
    child.close()


def test_a_worker_has_one_thread_however_often_it_is_asked():
    worker, goes_on = Worker(), threading.Event()
    assert [worker.begin(lambda n=n: goes_on.wait() and n) for n in (7, 8)] == [True, False]
    assert (worker.result(0.01), worker.busy_s > 0) == (None, True)
    goes_on.set()
    assert (worker.result(60), worker.busy_s) == (7, 0)


def test_no_thread_dies_unseen():
    (worker := Worker()).begin(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        worker.ends_within(60)
    assert worker.begin(int)


def test_a_child_stays_and_is_heard_over_what_a_library_prints(child):
    noisy = "print('x', flush=True) or os.write(2, bytes(200_000)) and os.getpid()"
    assert child.ask(noisy) == child.ask("os.getpid()")
    text = "\r\n\x1e\udcffä" * 100_000
    assert child.ask("more[0]", text) == text
    with pytest.raises(FileNotFoundError):
        child.ask("os.stat('/absent')")


@pytest.mark.parametrize(
    ("code", "kind", "words"),
    [
        ("time.sleep(600)", Late, "the child did not answer within 0.1 s"),
        ("os.kill(os.getpid(), 9)", Crashed, "the child has crashed (Killed)"),
        ("os._exit(3)", Problem, "the child ended with status 3"),
        ("1 / 0", Problem, "ZeroDivisionError"),
    ],
)
def test_each_failure_has_its_own_words_and_the_next_question_a_new_child(child, code, kind, words):
    first = child.ask("os.getpid()")
    with pytest.raises(Problem, match=re.escape(words)) as caught:
        child.ask(code, timeout_s=0.1 if kind is Late else None)
    assert (caught.type, ask_once(child, "os.getpid()") != first) == (kind, True)


@pytest.mark.parametrize("program", ["exec sleep 600", "exec yes", "exec >&- 2>&- sleep 600"])
def test_the_time_is_up_whether_a_program_reads_prints_or_does_neither(program):
    with pytest.raises(Late):
        for _ in Process(["sh", "-c", program]).exchange(bytes(1 << 20), 0.2):
            pass


def test_a_program_that_is_not_there():
    with pytest.raises(NotStarted, match="cannot run absent: No such file"):
        Process([f"{sys.prefix}/absent"])


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        (r"Thread\(|Timer\(|Executor\(", ["device.py", "threads.py"]),
        (
            r"import subprocess|multiprocessing|os\.(fork|spawn|posix_spawn|system|popen)",
            ["children.py"],
        ),
        (r"flock\(", ["atomic.py"]),
    ],
)
def test_there_is_one_of_each(pattern, files):
    """Beside the helper, measure has a thread for each read that it keeps in flight."""
    sources = PROJECT.glob("condor_io_hook/**/*.py")
    assert sorted(path.name for path in sources if re.search(pattern, path.read_text())) == files
