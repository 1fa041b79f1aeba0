"""An access point with our role, for tests of the learner."""

import json
import shlex

from tests.node.node import as_user
from tests.node.vm import wait_for

LEARN = "IO_HOOK_LEARN = true"
MIB = 1 << 20
# In place of the node's host_based.
RECOMMENDED = """
if version >= 23.10
  use security : recommended
else
  use security : recommended_v9_0
endif
"""


def install_role(node, config=LEARN):
    node.run("condor-io-hook install --role schedd")
    switch(node, config)
    restart_schedd(node)


def switch(node, config):
    node.configure(config, "70-access-point.conf", hook=False)


def restart_schedd(node):
    def pid():
        return node.call("pgrep -x condor_schedd").stdout

    before = pid()
    node.run("condor_restart -fast -schedd")
    wait_for(lambda: pid() != before and not node.call("condor_q").returncode, 90, "a schedd", 0.5)


def learner_pid(node):
    found = node.call("pgrep -u condor -f 'io.hook learn$'").stdout.split()
    return int(found[0]) if found else None


def add_past(node, program, iops, user="alice", count=3, bandwidth=0):
    """Put jobs that have ended into the history, as the schedd writes them."""
    domain, now = node.run("condor_config_val UID_DOMAIN").strip(), node.now()
    command, _, arguments = program.partition(" ")
    node.past = first = getattr(node, "past", 9000) + count
    text = "".join(
        f'ClusterId = {cluster}\nProcId = 0\nUser = "{user}@{domain}"\nJobStatus = 4\n'
        f'Cmd = "/usr/local/bin/{command}"\nArgs = "{arguments}"\nJobUniverse = 5\n'
        f"JobCurrentStartDate = {now - 20_000 + cluster}\nEnteredCurrentStatus = {now}\n"
        "CommittedTime = 100\nRemoteWallClockTime = 100.0\nExitCode = 0\n"
        f"JobIOMeasuredUsage = 100.0\nJobIOWaitUsage = 50.0\nJobIORequestsUsage = {50.0 * iops}\n"
        f"JobIOBytesUsage = {50.0 * bandwidth}\n"
        f'*** Offset = 0 ClusterId = {cluster} ProcId = 0 Owner = "{user}" CompletionDate = {now}\n'
        for cluster in range(first, first + count)
    )
    history = "$(condor_config_val HISTORY)"
    node.run(f"cat >> {history}; chown condor {history}", text.encode())


def told(node, cluster):
    """Return the different ExpectedIOPS of a cluster's jobs."""
    jobs = node.queue("ProcId", "ExpectedIOPS", constraint=f"ClusterId == {cluster}")
    return {job["ExpectedIOPS"] for job in jobs}


def await_told(node, cluster, *iops, seconds=45):
    wait_for(lambda: told(node, cluster) == set(iops), seconds, f"ExpectedIOPS of {iops}", 0.5)


def command(node, words, user="alice"):
    return json.loads(node.run(as_user(user, f"condor-io-hook {words} --json")))


def submit_dag(node, name, nodes, user="alice"):
    """`nodes` has the arguments of load by each node's name. No node waits for another."""
    description = (
        "executable = /usr/local/bin/load\ntransfer_executable = false\narguments = $(steps)\n"
        'should_transfer_files = yes\ntransfer_output_files = ""\nrequest_memory = 500\n'
        "request_disk = 1000\nqueue\n"
    )
    dag = "".join(f'JOB {n} load.sub\nVARS {n} steps="{steps}"\n' for n, steps in nodes.items())
    script = (
        f"mkdir {name}; cd {name}; echo {shlex.quote(description)} > load.sub; "
        f"echo {shlex.quote(dag)} > {name}.dag; condor_submit_dag {name}.dag"
    )
    node.run(as_user(user, f"sh -ec {shlex.quote(script)}"))
