"""What admission adds to a slot's ad, and to a match: python -m benchmarks.policy_cost

The ads are those of real daemons, on a node that one user's flood has filled beside a light user.
Our START is timed against WithinResourceLimits, which is a slot's own test of its resources.
"""

import timeit

from benchmarks.common import conclude
from condor_io_hook.condor.bindings import classad
from tests.node.node import QuickNode

REPEATS = 200  # in one expression, so that the bindings' own cost does not count
OURS = "ExecuteIO", "ExecuteD", "ExecuteJob", "ExecuteOther", "ExecuteCpu", "ExecuteMemory"
OURS += "IOHook", "ChildIOHook", "JobIO", "JobCpuPressure", "JobMemoryPressure", "Start "
JOBS = {
    "heavy user": {},
    "light user": {"User": "bob@localhost"},
    "new user": {"User": "carol@localhost"},
    "statement": {"User": "bob@localhost", "ExpectedIOPS": 50},
}


def seconds(name, slot, job):
    expression = classad.ExprTree(" + ".join([f"int({name} =?= true)"] * REPEATS))
    return min(timeit.repeat(lambda: expression.eval(slot, job), number=5, repeat=9))


def against_resources(slot, job):
    empty, start, own = (seconds(n, slot, job) for n in ("true", "START", "WithinResourceLimits"))
    return (start - empty) / (own - empty)


if __name__ == "__main__":
    node = QuickNode()
    try:
        node.install("IO_HOOK_ADMIT = true")
        node.submit("read 9000", 8)
        node.await_running(3)
        node.submit("read 9000 1", 4, user="bob")
        node.await_running(7, seconds=300)
        node.await_sampling(30)
        job = node.run("condor_q -allusers -long 1.7")
        slots = {
            kind: node.run(f"condor_status -long {name}@localhost")
            for kind, name in (
                ("partitionable", "slot1"),
                ("light", "slot1_7"),
                ("heavy", "slot1_1"),
            )
        }
    finally:
        node.stop()
    results = []
    for kind, text in slots.items():
        ours = "".join(line for line in text.splitlines(True) if line.startswith(OURS))
        print(ours * (kind == "light"), end="")
        results.append((f"KiB in the {kind} slot's ad", len(ours) / 1024, "at most", 3.5))
        for name, attributes in JOBS.items() if kind != "heavy" else ():
            ad = classad.parseOne(job)
            ad.update(attributes)
            ratio, most = against_resources(classad.parseOne(text), ad), 3 if kind == "light" else 8
            results.append((f"START on the {kind} slot, {name}", ratio, "at most", most))
    conclude(results)
