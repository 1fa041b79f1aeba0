"""What pool asks the collector for, and where each value is in a row of the answer."""

from __future__ import annotations

from collections.abc import Sequence

from condor_io_hook.defences import attributes as of_defences
from condor_io_hook.node.publish import attributes as rows
from condor_io_hook.node.publish import shared_attributes as shared
from condor_io_hook.node.publish.freshness import TIMES

Slot = Sequence[str]  # as condor_status prints it. Any machine can put anything in its ad.

SHOWN = tuple(f"{row.name}1" for row in (rows.IOPS, rows.BANDWIDTH, rows.LATENCY, rows.QUEUE))
LOAD_NAME = f"{rows.LOAD.name}1"
SLOWDOWN_NAME = f"{rows.SLOWDOWN.name}1"
# The reason is last, since it is free text.
ATTRIBUTES = (
    "Machine", *TIMES, rows.STATE.name, *SHOWN,
    "RemoteUser", f"{rows.JOB_IOPS.name}1", f"{rows.JOB_BANDWIDTH.name}1", SLOWDOWN_NAME, LOAD_NAME,
    rows.UNMEASURED.name, of_defences.PAUSED_UNTIL.name, rows.DEVICES.name,
    "Name",
    shared.SERVERS.name, shared.SHARED_STATE.name, shared.SHARED_REASON.name, rows.REASON.name,
)  # fmt: skip
(
    MACHINE, NOW, UPDATED, STALE_AFTER, STATE, IOPS, BANDWIDTH, LATENCY, QUEUE,
    USER, JOB_IOPS, JOB_BANDWIDTH, SLOWDOWN, LOAD,
    UNMEASURED, PAUSED_UNTIL, DEVICES,
    NAME,
    SERVERS, SHARED_STATE, SHARED_REASON, REASON,
) = range(len(ATTRIBUTES))  # fmt: skip
# Of the dynamic slots, only those of jobs that stand out say anything new.
CONSTRAINT = f"DynamicSlot =!= true || {rows.JOB_IOPS.name}1 =!= undefined"
