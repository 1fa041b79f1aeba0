"""What installing costs a large, busy node: python -m benchmarks.footprint [25|23.9] [--admit]

Two quick nodes run side by side, one stock and one with the hook. Each has 256 dynamic slots in
which a job ends every second, and HTCondor's default UPDATE_INTERVAL. It needs root.
"""

import argparse
import contextlib
import time
from pathlib import Path

from benchmarks.common import conclude
from tests.node.node import QuickNode

SLOTS, FILLING_S, MEASURING_S = 256, 150, 300
CONFIG = f"""
NUM_CPUS = {SLOTS}
MEMORY = {SLOTS * 1000}
UPDATE_INTERVAL = 300
STARTER.BASE_CGROUP =
ENABLE_URL_TRANSFERS = false
"""


def fill(node):
    script = (Path(__file__).parent / "made_up_cgroups.py").read_text()
    node.write("/tmp/cgroups.py", script)
    node.run("setsid -f python3 /tmp/cgroups.py </dev/null >/tmp/cgroups.log 2>&1")
    # Each job ends at a second of its own, whenever it started.
    first_end = node.now() + FILLING_S
    node.write("/usr/local/bin/until", "#!/bin/sh\nexec sleep $(($1 - $(date +%s)))\n", "755")
    extra = f"executable = /usr/local/bin/until\nends = {first_end} + $(ProcId)"
    node.submit("$INT(ends)", SLOTS + MEASURING_S + 60, extra=extra)
    return first_end


def cpu_s(node, pid, with_children):
    fields = node.run(f"cat /proc/{pid}/stat").rpartition(")")[2].split()
    return sum(map(int, fields[11 : 15 if with_children else 13])) / 100


def slot_ads(node):
    """Return each slot's lines by attribute."""
    text = node.run('condor_status -direct "$(head -1 /var/log/condor/.startd_address)" -long')
    return [
        {line.split()[0].lower(): line for line in ad.splitlines()}
        for ad in text.strip().split("\n\n")
    ]


def added_bytes(stock_ads, ad):
    """Count the attributes that no stock slot has, and the growth of those that we may wrap."""
    stock = {name: line for stock_ad in stock_ads for name, line in stock_ad.items()}
    grown = sum(len(ad[name]) - len(stock[name]) for name in ("start", "maxjobretirementtime"))
    return grown + sum(len(line) + 1 for name, line in ad.items() if name not in stock)


def measure(htcondor, admit):
    with contextlib.ExitStack() as stack:
        _, ours = nodes = [QuickNode(htcondor, CONFIG) for _ in range(2)]
        for node in nodes:
            stack.callback(node.stop)
        ours.short_intervals = False
        ours.install()
        first_end = max(map(fill, nodes))
        for node in nodes:
            node.await_running(SLOTS, seconds=FILLING_S)
        if admit:  # only now, so that both nodes fill alike
            ours.configure("IO_HOOK_ADMIT = true\nIO_HOOK_MIN_HEAVY_JOBS = 999")
        time.sleep(max(0, first_end + 20 - time.time()))
        processes = [(node, node.startd_pid(), False) for node in nodes]
        processes.append((ours, ours.hook_pid(), True))
        before = [cpu_s(*process) for process in processes]
        time.sleep(MEASURING_S)
        used = [100 * (cpu_s(*p) - then) / MEASURING_S for p, then in zip(processes, before)]
        stock_ads, our_ads = map(slot_ads, nodes)
        for node in nodes:
            assert node.running() > SLOTS - 10
            assert len(node.queue("ProcId", tool="condor_history")) > MEASURING_S
        assert (ours.direct("ExecuteIOSource"), ours.hook_pid()) == ("cgroup", processes[-1][1])
        assert ours.direct("ExecuteIOJobCeiling") is not None

    sizes = {kind: [] for kind in (False, True)}
    for ad in our_ads:
        sizes["jobiopsusage" in ad].append(added_bytes(stock_ads, ad))
    assert len(sizes[True]) >= 6, "too few jobs stand out"
    print("percent of a core: stock's startd {:.2f}, ours {:.2f}, the hook {:.2f}".format(*used))
    return [
        ("KiB added to a slot ad", max(sizes[False]) / 1024, "at most", 2.5),
        ("KiB added where a job stands out", max(sizes[True]) / 1024, "at most", 2.5),
        ("added percent of a core", used[1] + used[2] - used[0], "at most", 1.5),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("htcondor", nargs="?", choices=("25", "23.9"), default="25")
    parser.add_argument("--admit", action="store_true", help="with admission on: no targets")
    arguments = parser.parse_args()
    results = measure(arguments.htcondor, arguments.admit)
    if arguments.admit:
        print(*(f"{name}: {value:.3g}" for name, value, _, _ in results), sep="\n")
    else:
        conclude(results)
