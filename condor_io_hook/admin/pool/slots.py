"""What pool asks the collector for."""

from __future__ import annotations

from typing import Any, NamedTuple

Row = dict[str, Any]  # as in the JSON


class Slot(NamedTuple):
    """As condor_status prints it. Any machine can put anything in its ad."""

    Machine: str
    Name: str
    MyCurrentTime: str
    ExecuteIOUpdateTime: str
    ExecuteIOStaleAfter: str
    ExecuteIOState: str
    ExecuteIODevices: str
    ExecuteIOLoad1: str
    ExecuteIOPS1: str
    ExecuteIOBandwidth1: str
    ExecuteDeviceLatency1: str
    ExecuteDeviceQueue1: str
    ExecuteIOSlowdown1: str
    ExecuteIOUnmeasuredJobs: str
    ExecuteIOPausedUntil: str
    RemoteUser: str
    JobIOPS1: str
    JobIOBandwidth1: str
    SharedIOServers: str
    SharedIOState: str
    SharedIOReason: str
    ExecuteIOReason: str  # last, since it is free text


ATTRIBUTES = Slot._fields
# Of the dynamic slots, only those of jobs that stand out say anything new.
CONSTRAINT = "DynamicSlot =!= true || JobIOPS1 =!= undefined"
