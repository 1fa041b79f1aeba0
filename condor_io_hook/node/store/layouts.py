"""What our files hold of each class. A class can change without changing a file.

A field that is not named here is not stored. To store a new one, name it last and give it a
default. To store something else in place of what is here, raise the format's version and add a
step to migrations.py.
"""

from condor_io_hook.access_point.learner import kinds
from condor_io_hook.defences import budget, costs, eviction, expectations, job_loads, usage
from condor_io_hook.defences import decisions as defences
from condor_io_hook.governor import writer
from condor_io_hook.node import monitor, sample
from condor_io_hook.node.health import blame, disk, learning, suspects, top_jobs
from condor_io_hook.node.health.verdict import Verdict
from condor_io_hook.node.rates import averages, held, job_counters, jobs, neighbours, nfs, storage
from condor_io_hook.node.shared import SharedStorage
from condor_io_hook.node.watched import Watched

# fmt: off
LISTS: dict[type, str] = {  # stored as JSON lists, in this order
    # In recordings, and in the state's last sample.
    sample.Sample: "clock time boot storages disks parents no_job_io cpu_us stalled_us problems "
                   "details claims claims_until governed daemons transferring lost_containers "
                   "cpus paused_until remembered measured watched nfs nfs_servers waits",
    sample.Storage: "directory slots filesystem stack devices disks counted permanent "
                    "counted_copies disk_copies per_job problem fault layers volumes beneath "
                    "beneath_copies nfs is_pending",
    sample.NfsMount: "export points age_s quickest_ms reads writes lookups changes slow_calls",
    sample.NfsServer: "sent answered in_flight met",
    sample.Waits: "blocked sleeps local_requests local_written dirty writeback beyond_disks",
    sample.Layer: "name below copies identity model rotational tags",
    sample.Known: "bests at_once was_full measured_at proven_at_once",
    sample.Best: "size ms queue record_ms measured",
    sample.Measured: "time read_ms iops large_read_ms bandwidth",
    sample.Disk: "reads writes read_bytes write_bytes wait_ms busy_ms queue_ms in_flight others "
                 "write_wait_ms discards discard_ms flushes flush_ms suspended",
    sample.Parent: "inode io cpu_us stalled_us jobs others exists shared containers found_late",
    sample.Cgroup: "inode io cpu_us",
    sample.Claim: "user job_id started cpus command tagged in_container exempt background "
                  "suspended leaving expected_iops expected_bandwidth",
    sample.Detail: "inode cpu_us stalled_us memory_bytes memory_limit cpu_limit reread_bytes",
    # The governor's status, which is also in recordings, and its undo list.
    sample.Governed: "clock limits throttled problem",
    sample.Limit: "kind target file device value reason",
    writer.Entry: "place values weight",
    writer.Place: "directory inode file device",
    # In the access point's file of kinds.
    kinds.Run: "cluster proc started has_ended seconds iops bandwidth",
    # In the state.
    job_counters.Mark: "inode counts missed_s",
    jobs.JobLoad: "first_seen age_s partial known seen_s iops bandwidth requests bytes peak_iops "
                  "peak_bandwidth weighted_iops peak_share throttled_s short_of_memory_s "
                  "beside",
    storage.Point: "clock iops bandwidth latency_ms queue",
    learning.Point: "queue ms busy clock",
    disk.Recent: "iops weighted_iops wait_ms queue busy judged_ms best_ms guessed_ms discards "
                 "discard_ms flushes flush_ms queued_ms least_ms",
    job_loads.Job: "started since group stated expected untried came_as_light is_a_try load "
                   "measured_s load_s onset_s heavy_at in_container heavy_s",
    expectations.Outcome: "since load onset_s",
    expectations.Expectation: "load onset_s heavy_part seen",
    usage.Tally: "first_seen unsure_s seconds waited_s requests bytes",
    eviction.Choice: "slot started user clock overloaded_s share short_of_memory",
    eviction.Evicted: "clock user",
    costs.Cost: "overloaded idle_cores throttled_jobs evicted_cores would_idle_cores "
                "would_throttle_jobs would_evict_cores",
}

OBJECTS: dict[type, str] = {  # stored as JSON objects, in the state
    monitor.Monitor: "last averages directories top_jobs details known nfs shared",
    nfs.NfsCounters: "lost",
    SharedStorage: "paths servers mounts ranks suspects totals",
    Watched: "disks load jobs verdict",
    suspects.Suspects: "by_job unseen_s",
    monitor.Directory: "disks load jobs verdict defences costs tallies",
    averages.Averages: "series",
    storage.StorageLoad: "counters permanent averages history daemons neighbours held",
    held.HeldRequests: "unwritten",
    neighbours.NeighbourCounters: "marks beneath",
    job_counters.JobCounters: "jobs jobs_on_permanent others parent lead",
    job_counters.CgroupCounters: "marks started",
    jobs.JobLoads: "by_slot",
    Verdict: "state since watched_s contrary_s disks blame slowdown overloaded",
    blame.Blame: "jobs_iops all_iops others_waiting averages recent known lone_at daemons_iops",
    disk.DiskLoad: "recent averages hung_s recovering slow_s learner identity recalled main_key",
    learning.Learner: "known earlier gathered",
    top_jobs.TopJobs: "slots",
    defences.Defences: "capacity running fitted eviction jobs_overload_since",
    usage.Tallies: "by_slot",
    budget.Capacity: "key at_once full_ms",
    job_loads.RunningJobs: "jobs expectations vacated turns",
    expectations.Expectations: "ended by_group",
    eviction.Eviction: "enforced chosen named quiet_until recent",
    kinds.Kind: "runs",
    costs.Costs: "total last_victim named_at refused_at",
}
# fmt: on
