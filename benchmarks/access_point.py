"""What the learner and workloads cost: python -m benchmarks.access_point learner|workloads

The learner gets 100,000 waiting jobs in 10,000 clusters, of kinds that it knows. workloads gets a
million records of history. Both run on a quick node, and so need root.
"""

import json
import sys
import time

from benchmarks.common import conclude
from benchmarks.job import PEAK_MEMORY, seconds
from condor_io_hook.access_point.job_ads import Naming
from condor_io_hook.access_point.workloads.totals import ATTRIBUTES
from tests.node.access_point import add_past
from tests.node.node import VENV, QuickNode, as_user

CLUSTERS, PROCS, RECORDS = 10_000, 10, 1_000_000
CONFIG = "DAEMON_LIST = MASTER COLLECTOR SCHEDD\nSCHEDD_QUERY_WORKERS = 0\nMAX_HISTORY_LOG = 0"
PASSES = """
import json, sys
from condor_io_hook.access_point.learner.passes import Passes
from condor_io_hook.condor.schedd import Schedd, running_schedds_config
from condor_io_hook.access_point.job_ads import Naming
from condor_io_hook.access_point.learner.kinds import Kinds
from condor_io_hook.access_point.learner.learner import Learner

def one_pass():
    before = int(open(f"/proc/{sys.argv[1]}/schedstat").read().split()[0])
    passes.look()
    passes.edit()
    assert not passes.problems, passes.problems
    return (int(open(f"/proc/{sys.argv[1]}/schedstat").read().split()[0]) - before) / 1e9

passes = Passes(Schedd(running_schedds_config()), Learner(Kinds(), Naming()))
costs = [one_pass()]
while passes.learner.due():
    costs.append(one_pass())
print(json.dumps([costs, max(one_pass() for _ in range(5))]))
"""
# The queue's log is written directly, since 10,000 submits take many minutes.
GROW_QUEUE = f"""
import re, sys
lines = open(sys.argv[1]).read().splitlines()
of_job = [line for line in lines if re.match(r"10[13] (01\\.-1|1\\.\\d+) ", line)]
with open(sys.argv[1], "a") as log:
    for n in range(2, {CLUSTERS} + 1):
        text = re.sub(r"(?m)^(10[13] 0?)1\\.", rf"\\g<1>{{n}}.", "\\n".join(of_job))
        text = text.replace("ClusterId 1\\n", f"ClusterId {{n}}\\n")
        print(text.replace("reads 5", ("reads", "sleep", "spin")[n % 3] + " 5"), file=log)
    print("103 0.0 NextClusterNum", {CLUSTERS} + 1, file=log)
"""
GROW_HISTORY = f"""
import sys
record = open(sys.argv[1]).read().replace("RemoteWallClockTime = 0.0", "RemoteWallClockTime = 6.0")
figures = "JobIOMeasuredUsage = 5.0\\nJobIORequestsUsage = 1000.0\\nJobIOBytesUsage = 4096000.0\\n"
with open(sys.argv[1], "w") as history:
    for n in range({RECORDS}):
        text = record.replace("alice", f"user{{n % 50}}")
        text = text.replace("reads 5", f"step{{n % 7}} in_{{n}}.dat")
        history.write(figures + text.replace("ClusterId = 1", f"ClusterId = {{n + 1}}"))
"""


def learner(node):
    for program, iops in ("reads", 200), ("sleep", 0), ("spin", 20):
        add_past(node, f"load {program}", iops)
    node.submit("reads 5", PROCS)
    node.run("condor_off -fast -schedd; while pgrep -x condor_schedd; do sleep 0.2; done")
    node.run("python3 - $(condor_config_val JOB_QUEUE_LOG)", GROW_QUEUE.encode())
    node.run("condor_on -schedd; until condor_q -allusers -totals; do sleep 1; done")
    time.sleep(5)
    pid = node.run("pgrep -x condor_schedd").strip()

    def schedds_s(command):
        cpu = f"cut -d' ' -f1 /proc/{pid}/schedstat"
        before, after = map(int, node.run(f"{cpu}; {command} > /dev/null; {cpu}").split())
        return (after - before) / 1e9

    plain_s = min(schedds_s("condor_q -allusers") for _ in range(2))
    script = as_user("condor", f"{VENV}/bin/python - {pid}")
    costs, idle_s = json.loads(node.run(script, PASSES.encode(), timeout=900))
    assert len(node.queue("ProcId", constraint="ExpectedIOPS >= 0")) == CLUSTERS * PROCS
    print(f"The schedd's CPU: condor_q {plain_s:.2f} s; a pass with nothing new {idle_s:.2f} s")
    print(f"{len(costs)} passes to tell all, {sum(costs):.1f} s:", *(f"{s:.2f}" for s in costs))
    return [
        ("the dearest pass / condor_q", max(costs) / plain_s, "at most", 2),
        ("a pass with nothing new / condor_q", idle_s / plain_s, "at most", 0.25),
    ]


def workloads(node):
    node.run(f"condor_rm {node.submit('reads 5')}; sleep 3")
    node.run("python3 - $(condor_config_val HISTORY)", GROW_HISTORY.encode())
    names = ",".join((*Naming().attributes, *ATTRIBUTES))
    theirs = seconds(node, f"condor_history -json -attributes {names}")
    ours = seconds(node, f"python3 -c '{PEAK_MEMORY}' condor-io-hook workloads --json")
    summary, peak_kib = node.run("cat /tmp/printed").splitlines()
    assert json.loads(summary)["JobsWithFigures"] == RECORDS
    print(
        f"workloads {ours:.1f} s in {int(peak_kib) / 1024:.0f} MiB; condor_history {theirs:.1f} s"
    )
    return [("workloads / condor_history", ours / theirs, "at most", 1.5)]


if __name__ == "__main__":
    machine = QuickNode(config=CONFIG)
    try:
        machine.unpack()
        machine.run("until condor_q; do sleep 0.5; done")
        results = {"learner": learner, "workloads": workloads}[sys.argv[1]](machine)
    finally:
        machine.stop()
    conclude(results)
