"""Record the manual's flood on the test node: python -m benchmarks.flood_story

It saves tests/data/flood.rec, from which tools/flood_page.py makes the table and the sample ad.
"""

import time

from tests import DATA
from tests.node.node import Node

if __name__ == "__main__":
    node = Node()
    try:
        node.install("IO_HOOK_ADMIT = true")
        node.background("record", "condor-io-hook record /run/flood.rec")
        time.sleep(30)
        flood = node.submit("read 9000", 40)
        time.sleep(120)
        node.submit("read 9000 1", 8, user="bob")
        time.sleep(150)
        node.run(f"condor_rm {flood}")
        time.sleep(75)
        node.run("systemctl stop record")
        (DATA / "flood.rec").write_bytes(node.call("cat /run/flood.rec").stdout)
    finally:
        node.stop()
