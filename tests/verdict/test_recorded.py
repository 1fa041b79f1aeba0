"""The verdict and the blame in real floods, which tests/node/recordings.py has recorded."""

import pytest

from condor_io_hook.admin.doctor import kernel
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.hook import Monitor
from condor_io_hook.node.sample import Measured
from condor_io_hook.node.store.recording import Recording
from tests import DATA
from tests.averages import amount
from tests.phases import changes_of, check_phases, check_steps, facts_of, replayed

WATCH = "--set", "IO_HOOK_PROTECT=watch"


def reports(samples, monitor):
    return [monitor.step(sample, Settings()).directories[0] for sample in samples]


def samples_of(name):
    return list(Recording(str(DATA / f"{name}.rec")).samples())


@pytest.mark.parametrize("name", ["speed-1", "speed-0.1", "speed-3", "first-writers"])
def test_every_phase_with_no_setting_changed(name):
    """The writers come first, to a disk that is not known."""
    assert check_phases(facts_of(name), changes_of(replayed(name)))


@pytest.mark.parametrize(
    ("name", "speed", "flood"),
    [
        *((f"speed-{s}", s, flood) for s in (1, 0.1, 3) for flood in ("writers", "readers")),
        ("first-writers", 3, "writers"),
    ],
)
def test_a_hook_that_comes_into_a_flood_with_nothing_learned(name, speed, flood):
    """It has only what installing finds: the limit of 300 IOPS, times the speed.

    Without even that, 900 IOPS in a steady flood could as well be an array that is half full.
    """
    phases = facts_of(name)
    ((start, end),) = ((a, b) for (a, kind), (b, _) in zip(phases, phases[1:]) if kind == flood)
    samples = [sample for sample in samples_of(name) if start < sample.time < end]
    unknown = reports(samples, Monitor())
    assert not any("keeps up" in each.values["ExecuteIOReason"] for each in unknown)
    assert unknown[-1].state == "Overloaded" or speed == 3

    (storage,), iops = samples[0].storages, 300 * speed
    layers = tuple(layer._replace(identity=layer.name) for layer in storage.known_layers)
    installed = {
        "storages": (storage._replace(layers=layers),),
        "measured": {"vdb": Measured(1, 1000 / iops, iops)},
    }
    assert reports([s._replace(**installed) for s in samples], Monitor())[-1].state == "Overloaded"


@pytest.mark.parametrize("disk", ["hdd", "array", "fast"])
def test_a_load_that_rises_in_steps(disk):
    check_steps(facts_of(f"steps-{disk}"), changes_of(replayed(f"steps-{disk}")))


@pytest.mark.parametrize("disk", ["array", "fast"])
def test_a_node_that_reboots_into_a_flood_finds_it_by_what_it_had_learned(disk):
    samples, began = samples_of(f"known-{disk}"), facts_of(f"known-{disk}")
    reports([sample for sample in samples if sample.time < began - 10], monitor := Monitor())
    flood = [sample._replace(boot="next") for sample in samples if sample.time > began]
    assert reports(flood, monitor.after_reboot())[-1].state == "Overloaded"


def test_small_writes_to_raid_5_are_the_jobs():
    ad = replayed("raid5-writes")[-1]
    assert ad["ExecuteIOState"] == "Overloaded"
    assert ad["ExecuteDeviceIOPS1"] > 2.5 * ad["ExecuteIOPS1"]
    assert int(ad["ExecuteIOReason"].partition("jobs cause ")[2].partition("%")[0]) >= 90


def test_a_job_with_a_deep_queue_is_named_and_its_victims_are_not():
    ad = replayed("deep-queue", *WATCH)[-1]
    assert (ad["ExecuteIOState"], "of alice@" in ad["ExecuteIOReason"]) == ("Overloaded", True)
    assert (ad["ExecuteIOHeavyJobs"], ad["ExecuteIOHeavyUsers"]) == (1, ["alice@localhost"])
    assert "bob@localhost" in ad["ExecuteIOLightUsers"]


def test_a_flood_of_docker_jobs_is_their_owners():
    ads = replayed("docker-flood", *WATCH)
    ad = ads[-1]
    assert (ad["ExecuteIOState"], "of alice@" in ad["ExecuteIOReason"]) == ("Overloaded", True)
    assert (ad["ExecuteIOHeavyUsers"], ad["ExecuteIOHeavyJobs"]) == (["alice@localhost"], 6)
    assert (ad["ExecuteIORoom"] < 0, ad["ExecuteIOPressure1"] > 10) == (True, True)
    assert not any("outside HTCondor" in ad["ExecuteIOReason"] for ad in ads)


def test_input_transfer_is_htcondors_own_load_and_the_parts_add_up():
    ads, facts = replayed("input-transfer"), facts_of("input-transfer")
    said = [ad["ExecuteIOReason"] for ad in ads if "own file transfer" in ad["ExecuteIOReason"]]
    assert any("for slot1_" in reason for reason in said)
    assert not any("outside HTCondor" in ad["ExecuteIOReason"] for ad in ads[3:])
    jobs, daemons, device = (
        amount(ads, f"Execute{name}Bandwidth15") for name in ("IO", "Daemon", "Device")
    )
    assert daemons == pytest.approx(facts["input bytes"], rel=0.05)
    assert jobs + daemons + facts["outside bytes"] == pytest.approx(device, rel=0.05)


def test_doctor_says_how_to_slow_the_transfer(monkeypatch):
    monkeypatch.setattr(
        kernel.psutil, "disk_usage", lambda _, real=kernel.psutil.disk_usage: real("/")
    )
    found = reports(samples_of("input-transfer"), Monitor())
    fixes = [f.fix for each in found if each.state == "Overloaded" for f in kernel.device(each)]
    assert any("MAX_CONCURRENT_UPLOADS" in fix for fix in fixes)


def test_a_job_that_rereads_under_its_memory_limit_is_short_of_memory():
    ads = replayed("rereading")
    assert any("short of memory" in ad["ExecuteIOReason"] for ad in ads)
    short = [job["User"] for job in ads[-1]["Jobs"] if job.get("JobIOShortOfMemoryUsage")]
    assert short == ["alice@localhost"]


def test_a_job_that_swaps_to_a_neighbouring_volume():
    ad = replayed("swapping")[-1]
    reason = ad["ExecuteIOReason"]
    assert ("short of memory" in reason, "most of all slot1_1" in reason) == (True, True)
    assert "outside HTCondor" not in reason
    assert ad["ExecuteIOPS1"] < ad["ExecuteDeviceIOPS1"] / 10
