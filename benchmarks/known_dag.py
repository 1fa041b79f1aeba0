"""One user's DAG under real DAGMan, with and without the learner: python -m benchmarks.known_dag

It has 16 heavy jobs, which take 20 s alone, and then 16 light ones of a minute. None waits for
another. One node runs it on stock HTCondor. The other runs it with admission and the learner, and
again after the node has forgotten it. The intervals are HTCondor's defaults.
"""

import time

from benchmarks.common import conclude, on_two_nodes
from tests.node.access_point import install_role, submit_dag
from tests.node.node import SLOW_DISK

NODES = {
    **{f"align_{n}": "reads 2000" for n in range(16)},
    **{f"plot_{n}": "sleep 60" for n in range(16)},
}


def run(node, name):
    """Return the seconds for all jobs and for the light ones, and the number of overloads."""
    node.set_disk_speed(SLOW_DISK)
    started = node.now()
    submit_dag(node, name, NODES)
    time.sleep(200)
    node.await_empty_queue(900)
    ours = f"CompletionDate >= {started} && JobUniverse == 5"
    names = "DAGNodeName", "JobCurrentStartDate", "CompletionDate", "ExpectedIOPS"
    jobs = node.queue(*names, constraint=ours, tool="condor_history")
    assert len(jobs) == len(NODES)
    for job_name, begun, ended, expected in (job.values() for job in reversed(jobs)):
        print(f"    {job_name}: {begun - started} to {ended - started} s, ExpectedIOPS {expected}")
    whole, light = (
        max(job["CompletionDate"] for job in jobs if job["DAGNodeName"].startswith(stage)) - started
        for stage in ("", "plot")
    )
    overloads = sum(when > started and state == "Overloaded" for when, state in node.states())
    print(
        *(f"{at - started:.0f} {line[18:130]}" for at, line in node.syslog() if at > started),
        sep="\n",
    )
    print(f"{name}: all done in {whole} s, the light stage in {light} s", flush=True)
    return whole, light, overloads


def learning(node):
    node.install("IO_HOOK_ADMIT = true")
    install_role(node)
    first = run(node, "first")
    node.forget()
    return first, run(node, "second")


def measure():
    (stock, stocks_light, _), runs = on_two_nodes(lambda node: run(node, "stock"), learning)
    (first, _, _), (second, light, overloads) = runs
    return [
        ("time of the first run", first / stock, "at most", 1.25),
        ("time of the second run", second / stock, "at most", 1.1),
        ("time of its light stage", light / stocks_light, "at most", 0.6),
        ("its overloads", overloads, "at most", 0),
    ]


if __name__ == "__main__":
    conclude(measure())
