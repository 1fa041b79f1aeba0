"""A real NFS server under load, as tests/node/recordings.py has recorded it."""

import pytest

from tests.phases import by_phase, facts_of, replayed

TWO_OF_ALICES = ["alice@localhost"] * 2


def phases(name, recording=""):
    return by_phase(replayed(name + recording), facts_of(name))


def named(ad):
    return [job["User"] for job in ad["Servers"][0]["Jobs"]]


@pytest.mark.parametrize("name", ["nfs-slowed-3", "nfs-slowed-4"])
def test_a_slowed_server_is_overloaded(name):
    ad = phases(name)["flood"][-1]
    assert (ad["SharedIOState"], "the server takes" in ad["SharedIOReason"]) == ("Overloaded", True)
    assert "users=alice" in ad["SharedIOServers"][0]


def test_a_distant_server_is_no_trouble_and_a_full_link_is_this_nodes_own():
    found = phases("nfs-distant")
    assert {ad["SharedIOState"] for ad in found["distant"] + found["idle"]} <= {"Busy", "Healthy"}
    last = {kind: ads[-1] for kind, ads in found.items()}
    states = [ad["SharedIOState"] for ad in last.values()]
    assert states == ["Busy", "Healthy", "Overloaded", "Overloaded"]
    assert last["distant"]["SharedIOLatency1"] > 80
    assert "overloads its own link" in last["full link"]["SharedIOReason"]
    assert "it or the link to it" in last["large buffer"]["SharedIOReason"]


@pytest.mark.parametrize("who", ["", "-as-root"])
def test_the_two_jobs_that_load_nfs_are_named_and_no_bystander(who):
    """A job's first reading gives no rates, so each load has ten samples after its first two."""
    ads = replayed(f"nfs-culprits{who}")
    found = by_phase(ads, facts_of("nfs-culprits"))
    assert {user for ad in ads for user in named(ad)} <= {"alice@localhost", None}
    for load in "stat", "fetch", "patch", "write":
        assert list(map(named, found[load][2:12])).count(TWO_OF_ALICES) >= 9, load
        certainties = {job["Certainty"] for job in found[load][-1]["Servers"][0]["Jobs"]}
        assert load == "stat" or not who or certainties == {"counted"}


def test_writers_whose_pages_are_sent_every_half_minute_are_named_without_root():
    """Before them, a program outside HTCondor wrote there, while bob's jobs wrote elsewhere."""
    ads = replayed("nfs-writers")
    assert {user for ad in ads for user in named(ad)} == {"alice@localhost"}
    writing = by_phase(ads, facts_of("nfs-writers"))["writers"]
    assert list(map(named, writing[5:15])).count(TWO_OF_ALICES) >= 9
