"""Docker jobs, HTCondor's own I/O, and jobs that are short of memory."""

import pytest
from pytest import approx

from condor_io_hook.condor.knobs import Settings
from condor_io_hook.governor.plan import Planner
from condor_io_hook.node.sample import Cgroup, Claim, Detail, Parent
from tests.loads import WATCHING, Machine, readers, slot
from tests.trees import PARENT, io_line

UNIT = "system.slice/condor.service"


class DockerMachine(Machine):
    """Its jobs are in system.slice, beside a service that does all outside load."""

    late, lost, transferring = (), False, ()

    def sample(self):
        sample = super().sample()._replace(transferring=self.transferring)
        nothing = {"htcondor": Parent(0, {}, 0, {}, {}, {}, exists=False)}
        if self.lost or not (self.jobs or any(self.whole)):
            return sample._replace(parents=nothing, lost_containers=tuple(self.jobs))
        jobs, whole = sample.jobs, {"8:0": tuple(map(int, self.disk[:4]))}
        service = Cgroup(7, {"8:0": tuple(int(a - b) for a, b in zip(self.disk[:4], self.whole))})
        us = int(1e6 * (self.clock - 100))
        containers = {
            name: Detail(job.inode, us, {"io some": us // 2}) for name, job in jobs.items()
        }
        shared = Parent(1, whole, None, {}, jobs, {"b.service": service}, True, True, containers)
        return sample._replace(parents={**nothing, "slice": shared._replace(found_late=self.late)})


class TestDocker:
    def test_its_jobs_are_jobs_and_the_rest_of_their_parent_is_not(self):
        values = DockerMachine(WATCHING).run(120, *readers(12, 280), outside=20)
        assert values["ExecuteIOPS15"] == approx(280, rel=0.001)
        assert (values["ExecuteJobCpus1"], values["ExecuteIOPressure1"]) == approx((12, 50))
        assert "most of all slot1_1 (job 2.0 of alice@node)" in values["ExecuteIOReason"]
        assert (values["ExecuteIOHeavyUsers"], values["ExecuteIOProblem"]) == (("alice@node",), "")

    def test_a_jobs_peak_and_totals_outlast_samples_without_its_container(self):
        def history():
            (job,) = machine.report.jobs
            return job.values["JobIOPS1"], job.values["JobIOPSUsage"]

        machine = DockerMachine()
        machine.run(60, {1: 100}, 2)
        _, peak = history()
        machine.lost = True
        assert machine.run(30, {1: 15}, 2)["ExecuteIOPS1"] is None
        assert history() == (None, peak)
        machine.lost, machine.late = False, tuple(machine.jobs)
        assert machine.run(10, {1: 15}, 2)["ExecuteIOPS1"] < 100
        (record,) = machine.report.usage.values()
        assert (history()[1], record.all_requests) == (peak, approx(6000 + 150))

    def test_its_figures_stay_for_the_history_until_its_starter_has_gone(self):
        machine = DockerMachine()
        machine.run(60, {1: 100}, 2)
        machine.transferring = tuple(machine.jobs)
        machine.end(1)
        machine.run(30, {}, 0)
        (job,) = machine.report.jobs
        assert (job.values["JobIOPS1"], job.values["JobIOPSUsage"]) == (None, approx(100))
        machine.transferring = ()
        machine.run(10, {}, 0)
        assert machine.report.jobs == []

    def test_the_last_seconds_of_a_container_count(self):
        machine = DockerMachine()
        machine.run(60, {1: 100}, 2, outside=50)
        machine.advance(10, {1: 100}, 2, outside=50)
        machine.end(1)
        assert machine.observe()["ExecuteIOPS1"] == approx(100)

    def test_what_was_not_measured_is_unknown_never_light_and_no_spike_later(self):
        machine = DockerMachine(Settings(admit=True))
        machine.lost = True
        values = machine.run(900, *readers(12, 300))
        assert (values["ExecuteIOPS1"], values["ExecuteIOPressure1"]) == (None, None)
        assert (values["ExecuteIOUnmeasuredJobs"], values["ExecuteIOLightUsers"]) == (12, ())
        assert (values["ExecuteIOUntriedJobs"], values["ExecuteIOHeavyJobs"]) == (0, 0)
        assert "12 Docker jobs that are not measured" in values["ExecuteIOReason"]

        machine.lost, machine.late = False, tuple(machine.jobs)
        assert machine.run(10, *readers(12, 300))["ExecuteIOPS1"] is None
        machine.late = ()
        assert machine.run(30, *readers(12, 300))["ExecuteIOPS1"] == approx(300)

    @pytest.mark.parametrize("in_container", [False, True])
    def test_a_job_that_was_too_short_is_light_only_if_its_parent_saw_it(self, in_container):
        machine = Machine(WATCHING)
        machine.claims[slot(1)] = Claim("bob@node", "1.0", machine.now, in_container=in_container)
        machine.extra = {"transferring": ()}
        machine.run(10, {}, 0)
        machine.claims.clear()
        assert machine.run(10, {}, 0)["ExecuteIOLightUsers"] == (
            () if in_container else ("bob@node",)
        )

    def test_no_limit_goes_on_the_shared_parent_and_a_fixed_one_is_divided(self):
        machine, planner = DockerMachine(Settings(max_iops=200, background="true")), Planner()
        for number in 1, 2, 3:
            machine.start(number, background=True)
        machine.run(30, {1: 100, 2: 100, 3: 0}, 2)
        limits = planner.plan(machine.report, machine.monitor, machine.settings)
        assert {limit.target for limit in limits} == set(machine.jobs)
        assert all("riops=100 " in limit.value for limit in limits if limit.kind == "fixed")


class TransferringMachine(Machine):
    """All its outside load is the daemons'."""

    def sample(self):
        sample = super().sample()
        unit = Parent(0, {"8:0": tuple(map(int, self.disk[:4]))}, None, {}, {}, {})
        jobs = Cgroup(1, sample.parents["htcondor"].io)
        waiting = tuple(name for name in self.claims if name not in self.jobs)
        return sample._replace(
            daemons=unit._replace(others={"htcondor": jobs}), transferring=waiting
        )


class TestDaemons:
    def test_they_are_their_unit_without_the_jobs(self, tree):
        for step in range(3):
            tree.only_job(io_line(reads=1000 * step))
            tree.cgroup(UNIT, io_line(reads=1000 * step, writes=500 * step))
            tree.cgroup(f"{UNIT}/leaf", None)  # it has no counters of its own at first
            tree.snap()
        ad = tree.ads()[-1]
        assert (ad["ExecuteIOPS1"], ad["ExecuteDaemonIOPS1"]) == approx((100, 50))
        assert ad["ExecuteDaemonBandwidth1"] == approx(50 * 4096)

    def test_without_a_unit_they_are_unknown(self, tree):
        tree.cgroup(PARENT)
        tree.snap()
        assert tree.last()["ExecuteDaemonIOPS1"] is None

    def test_transfers_are_named_and_slow_new_starts_but_evict_nobody(self):
        machine = TransferringMachine(Settings(admit=True, evict=True))
        machine.run(120, dict.fromkeys(range(1, 9), 1), 2)
        assert machine.values["ExecuteIORoom"] > 90
        for number in range(20, 28):
            machine.claims[slot(number)] = Claim("alice@node", f"{number}.0", machine.now)
        values = machine.run(400, {1: 1}, 600, outside=40, size=1 << 20, writes=True)
        assert values["ExecuteIOState"] == "Overloaded"
        assert (
            "own file transfer causes 98% of the load, for slot1_20," in values["ExecuteIOReason"]
        )
        assert (values["ExecuteIORoom"] < 0, values["ExecuteIOVictim"]) == (True, None)
        assert "wait: the scratch disk is full of file transfers" in values["ExecuteIORefusal"]


@pytest.mark.parametrize(
    ("memory", "reread_part", "short"), [(200, 1.0, True), (200, 0.0, False), (100, 1.0, False)]
)
def test_only_a_job_that_rereads_at_its_limit_is_short_of_memory(memory, reread_part, short):
    machine = Machine(Settings(evict=True))
    for _ in range(30):
        machine.advance(10, *readers(8, 300))
        details = {
            name: Detail(inode, 0, {}, memory << 20, 200 << 20, None, int(reread_part * counts[2]))
            for name, (inode, counts) in machine.jobs.items()
        }
        machine.extra = {"details": details}
        values = machine.observe()
    (victim,) = [job.values for job in machine.report.jobs if job.eviction]
    assert ("short of memory" in values["ExecuteIOReason"]) is short
    assert ("raise request_memory" in victim["JobIOEvictionUsage"]) is short
    assert victim["JobIOShortOfMemoryUsage"] == (approx(290, abs=10) if short else None)
