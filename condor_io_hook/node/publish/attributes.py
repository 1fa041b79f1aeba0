"""The one table of attributes: each one's ClassAd name, its meaning, and its place in the report.

The ad, the JSON, the metrics and the reference page all come from it. Other code that needs an
attribute's name takes it from a named row. After a change, run: python -m tools.generate
"""

from __future__ import annotations

from collections.abc import Callable

from condor_io_hook import __version__
from condor_io_hook.node.attribute import Attribute, Value, rare, single
from condor_io_hook.node.publish import sentences
from condor_io_hook.node.rates.averages import WINDOWS
from condor_io_hook.node.report import DirectoryReport, JobReport

# These give each row's function the type of its report.
_node: Callable[[str, str, Callable[[DirectoryReport], Value], str], Attribute] = single
_rare: Callable[[str, str, Callable[[DirectoryReport], Value], str], Attribute] = rare
_job: Callable[[str, str, Callable[[JobReport], Value], str], Attribute] = single


def _series(
    name: str, unit: str, get: Callable[[DirectoryReport], object], meaning: str,
    windows: tuple[int, ...] = (1,),
) -> Attribute:  # fmt: skip
    return Attribute(name, "real", unit, meaning, windows, get)


def _from(least: float, value: float | None) -> float | None:
    return round(value, 1) if value is not None and value >= least else None


def _host_pressure(name: str, key: str) -> Attribute:
    meaning = f"As Execute{name}, for the whole machine."
    return _series(f"Host{name}", "%", lambda r: r.host.host_pressure[key], meaning, ())


# The ending of each pressure's name, and its key in a sample.
PRESSURES = {
    "IOPressure": "io some", "CpuPressure": "cpu some", "MemoryPressure": "memory some",
    "IOPressureFull": "io full", "MemoryPressureFull": "memory full",
}  # fmt: skip

# fmt: off
NODE = (
    _series("ExecuteIOLoad", "times", lambda r: r.fullness, "How full the disk is: its requests in "
            "flight, from jobs or not, divided by those that it serves at once. 1 is just full. In "
            "a stack it is the fullest layer's, and while that is stalled at least 10.", WINDOWS),
    _series("ExecuteIOPS", "1/s", lambda r: r.load.iops, "Reads and writes by jobs on the "
            "storage behind EXECUTE. Each counts once, however deep the stack.", WINDOWS),
    _series("ExecuteIOPSRead", "1/s", lambda r: r.load.read_iops, "The reads among them."),
    _series("ExecuteIOPSWrite", "1/s", lambda r: r.load.write_iops, "The writes among them."),
    _series("ExecuteIOBandwidth", "bytes/s", lambda r: r.load.bandwidth,
            "What jobs read and write there.", WINDOWS),
    _series("ExecuteIOBandwidthRead", "bytes/s", lambda r: r.load.read_bandwidth,
            "The part that is read."),
    _series("ExecuteIOBandwidthWrite", "bytes/s", lambda r: r.load.write_bandwidth,
            "The part that is written."),
    _node("ExecuteIOSource", "string", lambda r: r.interval.source, 'Where the figures '
          'above come from: "cgroup"; "device" if jobs cannot be told apart, so that '
          'they cover the whole device under the filesystem; "nfs" for all calls of an NFS '
          'mount, whose server then stands for the disks; or "none".'),
    _rare("ExecuteIOUnmeasuredJobs", "integer jobs", lambda r: len(r.unmeasured),
          "Running jobs whose own I/O is unknown. ExecuteIOProblem says why."),
    _series("ExecuteDaemonIOPS", "1/s", lambda r: r.load.daemon_iops, "HTCondor's own reads and "
            "writes on that storage: file transfer, and the removal of sandboxes."),
    _series("ExecuteDaemonBandwidth", "bytes/s", lambda r: r.load.daemon_bandwidth,
            "The same in bytes."),
    _node("ExecuteIODevices", "string", lambda r: ",".join(r.storage.disks) or None,
          'The physical disks, sorted: "sda,sdb".'),
    _node("ExecuteDeviceModel", "string", lambda r: r.device.model or None,
          "What the disk is. Of several, this and the next three are of the slowest."),
    _node("ExecuteDeviceBestLatency", "real ms", lambda r: r.device.best_ms, "Its time for one "
          "small read alone, as measured or as it was at its best. Undefined until known."),
    _rare("ExecuteDeviceDecline", "real times", lambda r: _from(1.5, r.device.decline),
          "How many times longer such a read takes by now, from 1.5 on."),
    _rare("ExecuteDeviceSlowest", "string",
          lambda r: r.device.name if r.storage.disks[1:] else None,
          "The name of that disk, where there are several."),
    _node("ExecuteDeviceStack", "string", lambda r: sentences.kind_of_stack(r.storage),
          'The kind of stack, to compare nodes by: "dm on raid1 on 2 disks".'),
    _rare("ExecuteIOOverloadedPercent", "real %", lambda r: _from(1, r.device.overloaded_percent),
          "Time in the state Overloaded over about the last day, from 1% on."),
    _series("ExecuteDeviceIOPS", "1/s", lambda r: r.load.device_iops,
            "All reads and writes on those disks, summed, as iostat counts them."),
    _series("ExecuteDeviceBandwidth", "bytes/s", lambda r: r.load.device_bandwidth,
            "The same in bytes."),
    _series("ExecuteDeviceLatency", "ms", lambda r: r.load.latency_ms, "Time for one "
            "request on the slowest disk. Undefined while there are no requests."),
    _series("ExecuteDeviceQueue", "requests", lambda r: r.load.queue,
            "Requests in flight on the disk that has most."),
    _series("ExecuteDeviceBusy", "%", lambda r: r.load.busy,
            "Time with a request in flight on the busiest disk."),
    _series("ExecuteIOSlowdown", "times", lambda r: r.slowdown, "How many times longer "
            "a request takes than on this storage at its best. It is 1 on an idle "
            "disk, and undefined until the best is known."),
    _series("ExecuteIOPressure", "%", lambda r: r.host.jobs_pressure["io some"],
            "Time in which some job waits for I/O.", WINDOWS),
    _series("ExecuteCpuPressure", "%", lambda r: r.host.jobs_pressure["cpu some"],
            "Time in which some job waits for a CPU.", WINDOWS),
    _series("ExecuteMemoryPressure", "%", lambda r: r.host.jobs_pressure["memory some"],
            "Time in which some job waits for memory.", WINDOWS),
    _series("ExecuteIOPressureFull", "%", lambda r: r.host.jobs_pressure["io full"],
            "Time in which all active jobs wait for I/O."),
    _series("ExecuteMemoryPressureFull", "%", lambda r: r.host.jobs_pressure["memory full"],
            "Time in which all active jobs wait for memory."),
    _series("ExecuteJobCpus", "cores", lambda r: r.host.job_cpus, "CPU used by jobs."),
    _series("ExecuteOtherCpus", "cores", lambda r: r.host.other_cpus,
            "CPU used by everything else."),
    *(_host_pressure(name, key) for name, key in PRESSURES.items()),
    _node("ExecuteIOUpdateTime", "integer Unix time", lambda r: r.time, "When this "
          "was sampled. The startd keeps old values for ever, so test their age."),
    _node("ExecuteIOHookVersion", "string", lambda r: __version__,
          "The release that sampled it."),
    _node("ExecuteIOProblem", "string", sentences.problems,
          'What is missing and why, or "".'),
    _node("ExecuteIOStaleAfter", "integer s", lambda r: r.settings.stale_after_s,
          "The age at which these values should no longer be believed: six "
          "intervals, and at least a minute."),
    _node("ExecuteIOState", "string", lambda r: r.state,
          '"Healthy", "Busy", "Overloaded", "Stalled" or "Unknown".'),
    _node("ExecuteIOReason", "string", sentences.reason,
          "Why, in one sentence for a person."),
)

JOB = (
    Attribute("JobIOPS", "real", "1/s", "This job's reads and writes.", WINDOWS,
              lambda j: j.load.iops),
    Attribute("JobIOBandwidth", "real", "bytes/s", "The same in bytes.", WINDOWS,
              lambda j: j.load.bandwidth),
    _job("JobIOShare1", "real %", lambda j: j.share, "Its part of the disks' weighted IOPS."),
    _job("JobIOPressure1", "real %", lambda j: j.waits.io_pressure,
         "Time in which it waits for I/O."),
    _job("JobCpuPressure1", "real %", lambda j: j.waits.cpu_pressure,
         "Time in which it waits for a CPU."),
    _job("JobMemoryPressure1", "real %", lambda j: j.waits.memory_pressure,
         "Time in which it waits for memory."),
    _job("JobIOHeavySeconds", "real s", lambda j: j.heavy_s, "For how long it has been heavy, that "
         "is, has kept the disk busy for a tenth of the time. A quiet minute sets this back to 0."),
    _job("JobIOCulpritSeconds", "real s", lambda j: j.culprit_s, "For how long it has been the "
         "heaviest job while jobs overload the disk. It is above 0 for at most one job on a disk."),
)

# The starter copies these into the job ad. Their endings are fixed by HTCondor.
HISTORY = (
    _job("JobIOPSUsage", "real 1/s", lambda j: j.load.peak_iops,
         "The job's highest JobIOPS1."),
    _job("JobIOPSAverageUsage", "real 1/s", lambda j: j.load.mean_iops,
         "Its reads and writes, over its whole run."),
    _job("JobIOBandwidthUsage", "real bytes/s", lambda j: j.load.peak_bandwidth,
         "Its highest JobIOBandwidth1."),
    _job("JobIOBandwidthAverageUsage", "real bytes/s",
         lambda j: j.load.mean_bandwidth,
         "Its bytes, over its whole run."),
    _job("JobIOEvictionUsage", "string", lambda j: j.eviction,
         "Why it was chosen for eviction, if it was."),
    _job("JobIOShareUsage", "real %", lambda j: round(j.load.peak_share, 0) or None,
         "Its highest JobIOShare1."),
    _job("JobIOThrottledUsage", "real s", lambda j: round(j.load.throttled_s, 0) or None,
         "For how long the governor has held it back, if at all."),
    _job("JobIOShortOfMemoryUsage", "real s", lambda j: round(j.load.short_of_memory_s, 0) or None,
         "For how long it has reread its files at its memory limit, if at all."),
)

# The same for every job, from its record.
TOTALS = tuple(Attribute(name, "real", unit, meaning, None, get) for name, unit, get, meaning in (
    ("JobIOMeasuredUsage", "s", lambda u: u.measured_s,
     "The time of the job's latest run that the next three cover."),
    ("JobIOWaitUsage", "s", lambda u: u.waited_s,
     "The part of it in which the job had a request in flight, or was throttled."),
    ("JobIORequestsUsage", "requests", lambda u: u.all_requests,
     "Its reads and writes in that time."),
    ("JobIOBytesUsage", "bytes", lambda u: u.all_bytes, "The same in bytes."),
))
# fmt: on

# The rows that other code refers to.
_ROWS = {row.name: row for row in NODE + JOB + HISTORY}
SOURCE = _ROWS["ExecuteIOSource"]
DEVICES = _ROWS["ExecuteIODevices"]
MODEL = _ROWS["ExecuteDeviceModel"]
SLOWEST = _ROWS["ExecuteDeviceSlowest"]
STACK = _ROWS["ExecuteDeviceStack"]
UPDATE_TIME = _ROWS["ExecuteIOUpdateTime"]
VERSION = _ROWS["ExecuteIOHookVersion"]
PROBLEM = _ROWS["ExecuteIOProblem"]
STALE_AFTER = _ROWS["ExecuteIOStaleAfter"]
STATE = _ROWS["ExecuteIOState"]
JOB_IOPS = _ROWS["JobIOPS"]
JOB_BANDWIDTH = _ROWS["JobIOBandwidth"]
JOB_THROTTLED = _ROWS["JobIOThrottledUsage"]
