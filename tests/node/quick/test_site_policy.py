"""A site's own policy on a real startd, whose slot ads are chained to their configuration.

The bindings cannot chain ads, so they do not show a wrap that loses sight of the slot or the job.
"""

import pytest

from tests.node.vm import wait_for

SITE = """
START = TARGET.Unwanted =!= true && Cpus > 0
MAXJOBRETIREMENTTIME = (TARGET.Kind == "slow" ? 8 : 0)
TOO_LONG = (TARGET.Kind == "slow" && TotalJobRunTime > $(MAXJOBRETIREMENTTIME))
PREEMPT = ($(TOO_LONG) || TARGET.Kind == "big") // the site's own
WANT_SUSPEND = TARGET.Kind == "nap"
SUSPEND = true
CONTINUE = false
"""
HOLDS = """
WANT_HOLD = $(PREEMPT)
WANT_HOLD_REASON = strcat(TARGET.Kind, " on ", MY.SlotType)
WANT_HOLD_SUBCODE = size(TARGET.Kind)
"""


@pytest.mark.parametrize("defences", ["false", "true"])
def test_it_still_sees_the_slot_and_the_job(node, defences):
    switches = f"IO_HOOK_EVICT = {defences}\nIO_HOOK_DRAIN = {defences}\n"
    node.install(switches + SITE + HOLDS)
    for kind in "slow", "big", "nap", "fine":
        node.submit("sleep 9000", extra=f'+Kind = "{kind}"')
    node.submit("sleep 9000", extra='+Kind = "unwanted"\n+Unwanted = true')

    def settled():
        jobs = node.queue("Kind", "JobStatus", "HoldReason", "HoldReasonSubCode")
        # The queue never hears of a suspension that comes before the job's process does.
        suspended = node.slots("JobId", constraint='Activity == "Suspended"')
        states = [job["JobStatus"] for job in jobs if job["Kind"] != "nap"]
        return (states, [slot["JobId"] for slot in suspended]) == ([5, 5, 2, 1], ["3.0"]) and jobs

    slow, big, *_ = wait_for(settled, 90, "two holds and a suspension", 2)
    assert slow["HoldReason"].endswith("slow on Dynamic")
    assert (slow["HoldReasonSubCode"], big["HoldReasonSubCode"]) == (4, 3)
