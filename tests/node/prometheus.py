"""A real Prometheus that scrapes the test node's metrics through a real node_exporter."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
import threading
import urllib.parse
import urllib.request

import pytest

from condor_io_hook.admin.install.config_files import SHARE
from condor_io_hook.admin.metrics.families import format_metrics
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.hook import Monitor
from condor_io_hook.node.store.recording import Recording
from tests import DATA

CONFIG = """
global: {{scrape_interval: 5s, evaluation_interval: 5s}}
rule_files: [{rules}]
scrape_configs: [{{job_name: node, static_configs: [{{targets: ["{exporter}"]}}]}}]
"""
# One node has no peers, so the panels that compare disks get five made-up ones.
PEERS = "".join(
    f'condor_io_device_info{{directory="/{n}",device="sd{n}",model="M",stack="1 disk"}} 1\n'
    f'condor_io_device_best_latency_seconds{{directory="/{n}"}} 0.004\n'
    for n in "vwxyz"
)


def _address():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{free.getsockname()[1]}"


def _recorded():
    """A quick node has no NFS, and no cgroup of its daemons. A recording has their figures."""
    monitor, samples = Monitor(), Recording(str(DATA / "nfs-slowed-3.rec")).samples()
    *_, report = (monitor.step(sample, Settings()) for sample in samples)
    lines = format_metrics(report, True).decode().splitlines(keepends=True)
    return "".join(
        line for line in lines if re.search("condor_io_(shared|watched|server|daemon)", line)
    )


class Prometheus(contextlib.ExitStack):
    def __init__(self, node, home):
        super().__init__()
        self.address, self.instance, stop = _address(), _address(), threading.Event()
        rules = SHARE / "io-hook-alerts.yml"
        (home / "config.yml").write_text(CONFIG.format(rules=rules, exporter=self.instance))
        self._start(
            "prometheus-node-exporter", f"--web.listen-address={self.instance}",
            "--collector.disable-defaults", "--collector.textfile",
            f"--collector.textfile.directory={home}",
        )  # fmt: skip
        self._start(
            "prometheus", f"--web.listen-address={self.address}",
            f"--config.file={home}/config.yml", f"--storage.tsdb.path={home}/data",
        )  # fmt: skip

        others = PEERS + _recorded()

        def renew():
            while not stop.is_set():
                text = node.call("condor-io-hook metrics").stdout.decode()
                (home / "draft").write_text(text + others)
                (home / "draft").rename(home / "io.prom")
                stop.wait(10)

        (thread := threading.Thread(target=renew)).start()
        self.callback(thread.join)
        self.callback(stop.set)

    def _start(self, name, *flags):
        program = shutil.which(name) or pytest.skip(f"{name} is not installed; .ci/run fetches it")
        server = self.enter_context(subprocess.Popen([program, *flags], stderr=subprocess.DEVNULL))
        self.callback(server.terminate)

    def query(self, text):
        text = text.replace("$node", self.instance).replace("$__range", "1h")
        url = f"http://{self.address}/api/v1/query?{urllib.parse.urlencode({'query': text})}"
        results = json.load(urllib.request.urlopen(url))["data"]["result"]
        return [float(result["value"][1]) for result in results]


def dashboard_queries():
    panels = json.loads((SHARE / "io-hook-dashboard.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel.get("targets", ())]
