"""Sixteen streaming readers on the spinning disk: python -m benchmarks.streams"""

import time

from benchmarks.common import conclude, on_two_nodes, show

READABLE = "chmod o+r /dev/dm-0"


def stock_then_governor(node):
    node.run(READABLE)
    flood = node.submit("await_file then stream 9000", 16)
    node.await_running(16)
    node.run("touch /run/go")
    time.sleep(15)
    stock = show("stock", node.measure(30))
    node.install("IO_HOOK_THROTTLE = true\nIO_HOOK_ADMIT = true")
    node.run("systemctl start condor-io-governor")
    time.sleep(50)
    governed = show("governor", node.measure(90))
    node.run(f"condor_rm {flood}")
    node.submit("stream 9000", 16)
    time.sleep(140)
    print(*(f"{when % 3600:.0f} {line}" for when, line in node.syslog()), sep="\n")
    return stock, governed, node.running()


def admission(node):
    node.run(READABLE)
    node.install("IO_HOOK_ADMIT = true")
    node.submit("stream 9000", 16)
    node.await_running(1)
    time.sleep(200)
    return show(f"admission, {node.running()} jobs", node.measure(60))


if __name__ == "__main__":
    (stock, governed, after_removal), admitted = on_two_nodes(stock_then_governor, admission, "hdd")
    conclude(
        [
            ("admission: throughput", admitted.bandwidth / stock.bandwidth, "at least", 1),
            ("admission: probe", admitted.wait_ms / stock.wait_ms, "at most", 0.25),
            ("governor: throughput", governed.bandwidth / stock.bandwidth, "at least", 0.9),
            ("governor: probe", governed.wait_ms / stock.wait_ms, "at most", 0.25),
            (
                "heavy jobs that run after a throttled flood was removed",
                after_removal,
                "at most",
                3,
            ),
        ]
    )
