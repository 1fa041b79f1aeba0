"""The one table of attributes. The ad, the JSON and the reference page all come from it."""

from __future__ import annotations

from typing import NamedTuple

from condor_io_hook.model.averages import WINDOWS


class Attribute(NamedTuple):
    """One attribute, or a series of them with the window in minutes after the name."""

    name: str
    type: str
    unit: str
    meaning: str
    windows: tuple[int, ...] | None = None  # those in the ad by default; None if no series

    def names(self, everything: bool) -> list[str]:
        if self.windows is None:
            return [self.name]
        return [f"{self.name}{window}" for window in (WINDOWS if everything else self.windows)]


def _series(name: str, unit: str, meaning: str, windows: tuple[int, ...] = (1,)) -> Attribute:
    return Attribute(name, "real", unit, meaning, windows)


# Name, and its key in a sample's pressure totals.
PRESSURES = {
    "IOPressure": "io some",
    "CpuPressure": "cpu some",
    "MemoryPressure": "memory some",
    "IOPressureFull": "io full",
    "MemoryPressureFull": "memory full",
}

# fmt: off
NODE = (
    _series("ExecuteIOPS", "1/s", "Reads and writes by jobs on the storage behind EXECUTE. "
            "Each counts once, however deep the stack.", WINDOWS),
    _series("ExecuteIOPSRead", "1/s", "The reads among them."),
    _series("ExecuteIOPSWrite", "1/s", "The writes among them."),
    _series("ExecuteIOBandwidth", "bytes/s", "What jobs read and write there.", WINDOWS),
    _series("ExecuteIOBandwidthRead", "bytes/s", "The part that is read."),
    _series("ExecuteIOBandwidthWrite", "bytes/s", "The part that is written."),
    Attribute("ExecuteIOSource", "string", "", 'Where the figures above come from: "cgroup"; '
              '"device" if jobs cannot be told apart, so that they cover the whole device '
              'under the filesystem; or "none".'),
    Attribute("ExecuteIODevices", "string", "", 'The physical disks, sorted: "sda,sdb".'),
    _series("ExecuteDeviceIOPS", "1/s", "All reads and writes on those disks, summed, as iostat "
            "counts them."),
    _series("ExecuteDeviceBandwidth", "bytes/s", "The same in bytes."),
    _series("ExecuteDeviceLatency", "ms", "Time for one request on the slowest disk. Undefined "
            "while there are no requests."),
    _series("ExecuteDeviceQueue", "requests", "Requests in flight on the disk that has most."),
    _series("ExecuteDeviceBusy", "%", "Time with a request in flight on the busiest disk."),
    _series("ExecuteIOPressure", "%", "Time in which some job waits for I/O.", WINDOWS),
    _series("ExecuteCpuPressure", "%", "Time in which some job waits for a CPU.", WINDOWS),
    _series("ExecuteMemoryPressure", "%", "Time in which some job waits for memory.", WINDOWS),
    _series("ExecuteIOPressureFull", "%", "Time in which all active jobs wait for I/O."),
    _series("ExecuteMemoryPressureFull", "%", "Time in which all active jobs wait for memory."),
    _series("ExecuteJobCpus", "cores", "CPU used by jobs."),
    _series("ExecuteOtherCpus", "cores", "CPU used by everything else."),
    *(_series(f"Host{name}", "%", f"As Execute{name}, for the whole machine.", ())
      for name in PRESSURES),
    Attribute("ExecuteIOUpdateTime", "integer", "Unix time", "When this was sampled. The startd "
              "keeps old values for ever, so test their age."),
    Attribute("ExecuteIOHookVersion", "string", "", "The release that sampled it."),
    Attribute("ExecuteIOProblem", "string", "", 'What is missing and why, or "".'),
    Attribute("ExecuteIOStaleAfter", "integer", "s", "The age at which these values should no "
              "longer be believed: six intervals, and at least a minute."),
    Attribute("ExecuteIOState", "string", "", '"Healthy", "Busy", "Overloaded", "Stalled" or '
              '"Unknown".'),
    Attribute("ExecuteIOReason", "string", "", "Why, in one sentence for a person."),
    Attribute("ExecuteIOEnforcing", "list", "", 'The defences that are on: "admit", "evict", '
              '"hold", "drain". The values below are published whether they are on or not.'),
    Attribute("ExecuteIOExempt", "expression", "", "IO_HOOK_EXEMPT, once it is known to parse."),
    Attribute("ExecuteIOExemptJobs", "integer", "jobs", "Running jobs for which it is true."),
    Attribute("ExecuteIOJobCeiling", "integer", "jobs", "How many heavy jobs the node should "
              "hold now."),
    Attribute("ExecuteIOHeavyJobs", "integer", "jobs", "How many it has, with those that are "
              "expected to be heavy and have not proved light."),
    Attribute("ExecuteIOStartLimit", "integer", "jobs", "How many untried jobs may be starting "
              "at once."),
    Attribute("ExecuteIOUntriedJobs", "integer", "jobs", "How many are."),
    Attribute("ExecuteIOFirstWave", "integer", "jobs", "The same limit for users that are not "
              "known to be light."),
    Attribute("ExecuteIOFirstWaveJobs", "integer", "jobs", "Untried jobs of such users."),
    Attribute("ExecuteIOCountedUntil", "integer", "Unix time", "Jobs that started later are in "
              "none of these counts."),
    Attribute("ExecuteIOHeavyUsers", "list", "", "Users with a heavy job here in the last ten "
              "minutes. Their jobs are treated as tagged."),
    Attribute("ExecuteIOLightUsers", "list", "", "Users with only light jobs in that time."),
    Attribute("ExecuteIOEvictedUsers", "list", "", "Users of jobs evicted in the last half hour."),
    Attribute("ExecuteIOVictim", "string", "", "The one job that should go, as its slot's Name, "
              "a space and its JobStart; undefined if there is none."),
    Attribute("ExecuteIOThrottled", "boolean", "", "Whether the governor is holding jobs back, "
              "by its automatic limit or by a fixed one that they have reached."),
)

JOB = (
    _series("JobIOPS", "1/s", "This job's reads and writes.", WINDOWS),
    _series("JobIOBandwidth", "bytes/s", "The same in bytes.", WINDOWS),
    Attribute("JobIOShare1", "real", "%", "Its part of the work that the disks do."),
    Attribute("JobIOPressure1", "real", "%", "Time in which it waits for I/O."),
    Attribute("JobCpuPressure1", "real", "%", "Time in which it waits for a CPU."),
    Attribute("JobMemoryPressure1", "real", "%", "Time in which it waits for memory."),
)

# The starter copies these into the job ad. Their endings are fixed by HTCondor.
HISTORY = (
    Attribute("JobIOPSUsage", "real", "1/s", "The job's highest JobIOPS1."),
    Attribute("JobIOPSAverageUsage", "real", "1/s", "Its reads and writes, over its whole run."),
    Attribute("JobIOBandwidthUsage", "real", "bytes/s", "Its highest JobIOBandwidth1."),
    Attribute("JobIOBandwidthAverageUsage", "real", "bytes/s", "Its bytes, over its whole run."),
    Attribute("JobIOEvictionUsage", "string", "", "Why it was chosen for eviction, if it was."),
)
# fmt: on
