"""The ads of a large node at rest, on a real startd."""

import re

from tests.node.vm import wait_for
from tests.publish.test_job_ads import resting_node

CRON = """
STARTD_CRON_IOHOOK_EXECUTABLE = /usr/local/bin/ads
STARTD_CRON_IOHOOK_ARGS =
"""


def test_a_jobs_figures_reach_its_history_and_not_that_of_the_slots_next_job(node):
    node.install()
    node.write("/tmp/ads", "")
    node.write("/usr/local/bin/ads", "#!/bin/sh\nexec tail -n +1 -f /tmp/ads\n", "755")
    node.configure(CRON, hook=False)
    node.submit("sleep 30", 2, extra="request_cpus = 16")
    (slot,) = wait_for(lambda: node.slots("JobStart", constraint="JobStart > 0"), 60, "a job")
    ads = "".join(resting_node().printed).replace("@node", "@localhost")
    ads = re.sub(r"JobStart == \d+", f"JobStart == {slot['JobStart']}", ads)
    node.run("cat >> /tmp/ads", ads.encode())
    node.await_empty_queue()
    jobs = node.queue("ProcId", "JobIOPSUsage", "LastRemoteHost", tool="condor_history")
    assert {job["LastRemoteHost"] for job in jobs} == {"slot1_1@localhost"}
    assert {job["ProcId"]: job["JobIOPSUsage"] for job in jobs} == {0: 100, 1: None}
