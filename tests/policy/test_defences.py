"""The shipped policy with the real controllers, evaluated by HTCondor's own library."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_io_hook.admin.install.config_files import SHIPPED
from condor_io_hook.condor.bindings import classad
from condor_io_hook.condor.config import read_config, run_helper
from condor_io_hook.condor.knobs import Settings, parse_settings
from tests.loads import Machine, readers, slot
from tests.node.quick.test_recipes import BY_IOPS, BY_LOAD, EVICTING, RANK
from tests.policy_node import TAG, Startd, effective, job
from tests.startd import evaluate, untagged_ads

TAGGED = job(UsingLotsOfDiskIOPS=True)
ALL_ON = Settings(admit=True, evict=True, drain=True)
SITE = (
    "START = TARGET.Wanted\nPREEMPT = TARGET.Bad\nWANT_SUSPEND = true\nMAXJOBRETIREMENTTIME = 86400"
)


def test_a_slot_types_own_policy_is_wrapped_and_no_other_is_made_up():
    knobs = effective("SLOT_TYPE_2_START = Mine\nPREEMPT_VANILLA = Theirs\nIO_HOOK_EVICT = true")
    assert "IOHookRefusesJobToProtectScratchDisk" in knobs["SLOT_TYPE_2_START"]
    assert "IOHookEvicts" in knobs["PREEMPT_VANILLA"]
    assert "SLOT_TYPE_1_START" not in knobs


@pytest.mark.parametrize(("least", "most", "admitted"), [(5, None, 5), (5, 4, 4)])
def test_the_admins_bounds_win(least, most, admitted):
    node = Startd(Settings(admit=True, min_heavy_jobs=least, max_heavy_jobs=most))
    node.run(20, {}, 0)
    assert len(node.claim(TAGGED)) == admitted


@pytest.fixture(scope="module")
def flooded():
    """A node with every defence on, whose victim is named."""
    node = Startd(ALL_ON._replace(exempt='TARGET.Owner == "vip"'), SITE)
    node.run(300, *readers(8, 300))
    return node


def test_exactly_one_job_is_evicted_and_does_not_come_back(flooded):
    def policy_of(name):
        knobs = "PREEMPT", "WANT_SUSPEND", "MAXJOBRETIREMENTTIME", "WANT_HOLD"
        return tuple(evaluate(knob, flooded.child(name), job(Bad=False)) for knob in knobs)

    policies = sorted(map(policy_of, flooded.claims))
    assert policies == [(False, True, 86400, False)] * 7 + [(True, False, -1, False)]
    assert "Chosen for eviction from slot1_" in flooded.output
    assert evaluate("START", flooded.parent(), job(Wanted=True)) is False
    assert evaluate("START", flooded.parent(), job("bob", Wanted=True)) is True


def test_no_defence_touches_an_exempt_job(flooded):
    vip = job("vip", Wanted=True, Bad=False, UsingLotsOfDiskIOPS=True)
    victim = flooded.child(flooded.values["ExecuteIOVictim"].split()[0])
    stalled = flooded.parent()
    stalled["ExecuteIOState"] = "Stalled"
    assert (evaluate("START", stalled, vip), evaluate("PREEMPT", victim, vip)) == (True, False)
    assert evaluate("START", stalled, job("bob", Wanted=True)) is False


@pytest.mark.parametrize(("age_s", "acts"), [(60, True), (61, False), (-3600, False)])
def test_stale_values_leave_the_sites_policy_alone(flooded, age_s, acts):
    parent, victim = flooded.parent(), flooded.child(flooded.values["ExecuteIOVictim"].split()[0])
    parent["MyCurrentTime"] = victim["MyCurrentTime"] = flooded.now + age_s
    assert evaluate("START", parent, job(Wanted=True)) is not acts
    assert evaluate("PREEMPT", victim, job(Bad=False)) is acts


ODD = st.sampled_from(["undefined", "error", '"yes"', "{1}", "[a=1]", "2.5"]).map(classad.ExprTree)


@given(st.data())
def test_no_odd_value_makes_the_policy_an_error(flooded, data):
    ad = data.draw(st.sampled_from([flooded.parent, lambda: flooded.child(slot(1))]))()
    ours = sorted(name for name in ad if name.startswith(("ExecuteIO", "Child", "JobStart")))
    ad.update(data.draw(st.dictionaries(st.sampled_from(ours), ODD, max_size=4)))
    wanted = job(Wanted=True, Bad=False)
    wanted.update(
        data.draw(st.dictionaries(st.sampled_from(["User", "Owner", "UsingLotsOfDiskIOPS"]), ODD))
    )
    assert {type(evaluate(knob, ad, wanted)) for knob in ("START", "PREEMPT", "WANT_HOLD")} == {
        bool
    }
    assert {type(evaluate(name, ad)) for name in flooded.rollup} <= {int, float}


@pytest.mark.parametrize("site", [True, False, None])
def test_without_a_hook_the_policy_is_the_sites(flooded, site):
    ad, wanted = (
        classad.parseOne(flooded.policy),
        job(Wanted=site, Bad=site, UsingLotsOfDiskIOPS=True),
    )
    assert [evaluate(knob, ad, wanted) for knob in ("START", "PREEMPT")] == [site, site]


def with_sum(ad, **terms):
    text = "; ".join(f"{name} = {value}" for name, value in {**SUM, **terms}.items())
    ad["ExecuteIOSum"] = classad.ClassAd(f"[{text}]")
    return ad


SUM = {"Room": 0.0, "NewUserRoom": 0.0, "IOPS": 100.0, "Bandwidth": 1e8, "Stream": 1.0}
CLAIM = {"State": "Claimed", "DynamicSlot": True, "DSlotId": 5, "RemoteUser": "bob@node"}
CLAIM["Name"] = "slot1_5@node"
WAS_HEAVY = {"Heavy": '"slot1_2,slot1_5"'}
STATIC = {"State": "Claimed", "SlotID": 2, "RemoteUser": "bob@node"}
ALICES = {**CLAIM, "RemoteUser": "alice@node", "Activity": "Busy"}


@pytest.mark.parametrize(
    ("slot_ad", "terms", "starts"),
    [
        pytest.param({}, {"Room": 0.5}, True, id="room"),
        pytest.param({}, {"Room": 0.49}, False, id="no room"),
        pytest.param({**CLAIM, **TAG}, {"Room": -0.4}, True, id="like its last"),
        pytest.param({**CLAIM, **TAG}, {"Room": -3, "LastSlot": 5}, True, id="last slot"),
        pytest.param({**CLAIM, **TAG}, {"Room": -3, "LastSlot": 4}, False, id="beyond it"),
        pytest.param({**STATIC, **TAG}, {"LastSlot": 2}, True, id="static"),
        pytest.param({**STATIC, **TAG}, {"LastSlot": 1}, False, id="static, beyond it"),
        pytest.param(CLAIM, WAS_HEAVY, True, id="no heavier"),
        pytest.param(CLAIM, {**WAS_HEAVY, "LastSlot": 4}, False, id="no heavier, but beyond it"),
        pytest.param(CLAIM, {"Heavy": '"slot2_5,slot1_50"'}, False, id="others were heavy"),
        pytest.param(CLAIM, {"Room": 15.4}, False, id="heavier"),
        pytest.param(CLAIM, {"Room": 15.5}, True, id="room for every core"),
        pytest.param({**CLAIM, "EnteredCurrentActivity": 1}, {"LastSlot": 0}, True, id="first job"),
        pytest.param({**ALICES, **TAG}, {"Room": 4.4}, False, id="preempting"),
        pytest.param({**ALICES, "EnteredCurrentActivity": 1}, {}, False, id="a quick starter"),
        pytest.param(ALICES, {"Room": 4.5}, True, id="preempting, with room"),
    ],
)
def test_static_slots_and_reused_claims(flooded, slot_ad, terms, starts):
    ad = with_sum(flooded.ad(**slot_ad), **terms)
    assert evaluate("START", ad, job("bob", Wanted=True, **TAG)) is starts


@pytest.mark.parametrize(
    ("last_iops", "next_iops", "starts"),
    [(9000, 9000, True), (9000, 0, True), (0, 9000, False), (0, None, False), (None, 9000, False)],
)
def test_on_a_full_disk_a_claim_goes_on_with_a_like_job_or_a_light_one(
    flooded, last_iops, next_iops, starts
):
    last, stated = ({} if n is None else {"ExpectedIOPS": n} for n in (last_iops, next_iops))
    ad = with_sum(flooded.ad(**CLAIM, **last))
    assert evaluate("START", ad, job("bob", Wanted=True, **stated)) is starts


@pytest.mark.parametrize(
    ("user", "stated", "load"),
    [
        ("new", {"ExpectedIOPS": 0}, 0),
        ("new", {"ExpectedIOPS": 20, "ExpectedIOBandwidth": 3e7}, 2.7 * 0.3 / (1 + 2.7 * 0.3)),
        ("new", {"ExpectedIOBandwidth": 1e308, "UsingLotsOfDiskIOPS": False}, 1),
        ("new", {"ExpectedIOPS": 2**63 - 1, "ExpectedIOBandwidth": 2**63 - 1}, 1),
        ("new", {"ExpectedIOPS": 0, **TAG}, 0),
        ("new", {}, None),
        *(("bob", {"ExpectedIOPS": odd}, 0.4) for odd in (-1, "few", True, [1], float("nan"))),
        ("bob", {"ExpectedIOPS": 0, "ExpectedIOBandwidth": "50MB"}, 0.4),
        ("bob", {"ExpectedIOPS": 0}, None),
        ("bob", {"ExpectedIOPS": 100}, 2.7 / 3.7),
        ("bob", TAG, 1),
        ("bob", {}, 0.4),
        ("Bob", {}, None),
        ("carol", {}, 1),
        ("carol", {"ExpectedIOPS": 0}, 0.7),
        ("j.smith", {}, 0),
        ("j-smith", {}, None),
        ("J.Smith", {}, None),
    ],
)
def test_what_is_expected_of_a_job(flooded, user, stated, load):
    ad = with_sum(flooded.parent(), **{"'bob@node'": 0.4, "'+carol@node'": 0.7})
    ad["ExecuteIOHeavyUsers"], ad["ExecuteIOLightUsers"] = (
        ["bob@node", "carol@node"],
        ["j.smith@node"],
    )
    found = evaluate("IOHookLoad ?: -1", ad, job(user, **stated))
    assert found == pytest.approx(-1 if load is None else load)


@given(st.floats(allow_nan=False, min_value=1e9), st.sampled_from(["IOPS", "Bandwidth"]))
def test_no_statement_is_so_large_that_it_passes(flooded, amount, name):
    wanted = job(
        "bob", Wanted=True, **{f"Expected{name if name == 'IOPS' else 'IO' + name}": amount}
    )
    assert evaluate("START", with_sum(flooded.parent(), Room=0.4), wanted) is False


def separators(node):
    return [line for line in node.output.splitlines() if line.startswith("-")]


@pytest.mark.parametrize("defence", ["admit", "evict", "drain", "throttle", None])
def test_every_ad_says_whether_to_update_the_collector(defence):
    """The untagged one alone reaches the partitionable slot."""
    node, asked = Startd(Settings(update_gap=None, **({defence: True} if defence else {}))), {}
    node.run(100, *readers(1, 100)[:1], 2)
    for _ in range(12):
        state = node.run(10, *readers(8, 300))["ExecuteIOState"]
        ends = separators(node)[len(untagged_ads(node.output)) - 1 :]  # after any that only unsets
        assert len(ends) == 1 + 8 + 1  # the node, its heaviest jobs, and all totals
        update, *of_jobs = (line.rpartition(" ")[2] for line in ends)
        asked.setdefault(state, []).append(update)
        assert set(of_jobs) <= {update, "update:true" if defence else "update:false"}
    assert ("update:true" in asked["Overloaded"][:2]) == bool(defence)
    assert set(asked["Overloaded"][-4:]) == {"update:false"}


@pytest.mark.parametrize(("on", "gap_s"), [(True, 10), (False, 60)])
def test_a_job_that_stands_out_gets_a_few_updates_for_its_history(on, gap_s):
    node, ages = Startd(Settings(drain=on)), []
    node.run(100, {}, 0)
    for age_s in range(10, 1800, 10):
        node.run(10, {1: 50}, 2)
        ages += [age_s] * ("- job0 update:true" in node.output)
    assert (ages[:2], len(ages) <= 10, ages[-1] < 1200) == ([10, 10 + gap_s], True, True)


@pytest.mark.parametrize(
    ("child", "counts"),
    [
        ({}, 1),
        ({"IsDataSlot": True}, 0),
        ({"waited_s": -3600}, 0),
        ({"waited_s": 62}, 0),
    ],
    ids=["about to start", "data slot", "clock set back", "older claim"],
)
def test_which_slots_without_a_job_count_as_one(flooded, child, counts):
    since = flooded.now - child.get("waited_s", 60)
    attributes = {"RemoteUser": "carol@node", "EnteredCurrentState": since, **child}
    ad = flooded.ad(DynamicSlot=True, State="Claimed", **attributes)
    assert [evaluate(name, ad) for name in flooded.rollup] == [counts]


@pytest.mark.parametrize(("new", "starts"), [([0, 1], True), ([1, 1], False)])
def test_each_claim_that_the_hook_has_not_counted_counts_like_the_next_job(flooded, new, starts):
    ad = with_sum(flooded.parent(), Room=2)
    ad["ChildIOHookNew"] = new
    assert evaluate("START", ad, job("bob", Wanted=True, **TAG)) is starts


def test_a_stream_that_counts_as_several_jobs_does_not_take_the_place_of_one(flooded):
    ad = with_sum(flooded.ad(**CLAIM), Stream=4.0, **WAS_HEAVY)
    wanted = (job("bob", Wanted=True, ExpectedIOBandwidth=rate) for rate in (1e7, 1e9))
    assert [evaluate("START", ad, each) for each in wanted] == [True, False]


@given(st.integers(0, 16), st.floats(0, 20), st.integers(5, 9000))
def test_new_claims_and_reused_ones_together_stay_within_one_room(flooded, reused, room, iops):
    """All between two samples, and so by the same sum."""
    wanted = job("bob", Wanted=True, ExpectedIOPS=iops)
    claim = with_sum(flooded.ad(**CLAIM, ExpectedIOPS=0), Room=room)
    parent, started = with_sum(flooded.parent(), Room=room), 0
    parent["ExecuteIOUntriedJobs"] = 0
    for number in range(1, 17):
        claim["DSlotId"], parent["ChildIOHookNew"] = number, [1] * max(0, number - reused - 1)
        started += evaluate("START", claim if number <= reused else parent, wanted)
    assert (started - 0.5) * evaluate("IOHookLoad", parent, wanted) <= room + 1e-9


def test_a_parallel_job_that_has_its_slots_starts_on_all_of_them(flooded):
    ad = with_sum(flooded.ad(**CLAIM, **TAG), LastSlot=0)
    wanted = {"Wanted": True, "UsingLotsOfDiskIOPS": True}
    starts = [evaluate("START", ad, job("bob", JobUniverse=u, **wanted)) for u in (5, 11)]
    assert starts == [False, True]


def test_a_parallel_job_claims_its_slots_in_one_go(flooded):
    ad = with_sum(flooded.parent(), NewUserRoom=0.5)
    ad["ChildIOHookNew"] = [1, 1]
    starts = [evaluate("START", ad, job("bob", JobUniverse=u, Wanted=True)) for u in (5, 11)]
    assert starts == [False, True]


def test_a_site_that_tests_start_sees_no_refusal_of_ours(flooded):
    """As in IS_OWNER = START =?= false, or PREEMPT = !START."""
    parent, running = flooded.parent(), flooded.child(slot(1))
    parent["ExecuteIOState"] = running["ExecuteIOState"] = "Stalled"
    running["Activity"] = "Busy"
    assert evaluate("START", parent, classad.ClassAd({"Wanted": True})) is True
    assert evaluate("START", running, job(Wanted=True)) is True
    assert evaluate("START", running, job("bob", Wanted=True)) is False


def test_our_defrag_takes_nothing_from_the_sites_and_waits_for_no_retirement():
    site = "DEFRAG_DRAINING_START_EXPR = true\nDEFRAG_STATE_FILE = /theirs\nLOCK = /lock\n"
    knobs = effective(site + (SHIPPED / "60-io-hook-manager.conf").read_text())
    ours = [
        knobs[f"IO_DEFRAG.DEFRAG_{n}"]
        for n in ("DRAINING_START_EXPR", "DRAINING_SCHEDULE", "STATE_FILE")
    ]
    assert [text.lower() for text in ours] == ["false", "quick", "/lock/io_defrag_state"]


class TestEviction:
    def victims(self, node, seconds, weights, outside=0):
        """Run jobs with so many requests in flight, and take away each victim."""
        taken = []
        for _ in range(seconds // 10):
            requests = sum(weights.values()) + outside
            rates = {number: 300 * weight / requests for number, weight in weights.items()}
            victim = node.run(10, rates, requests / 0.3, outside=300 * outside / requests)[
                "ExecuteIOVictim"
            ]
            if victim:
                number = int(victim.split("_")[1].split("@")[0])
                taken.append((node.clock - 100, number))
                node.end(number)
                del weights[number]
        return taken

    def test_it_ends_the_overload_and_takes_no_light_or_exempt_job(self):
        node = Startd(ALL_ON)
        node.start(1, exempt=True)
        taken = self.victims(node, 3000, {**dict.fromkeys(range(1, 9), 1), 9: 0.02})
        times = [when for when, _ in taken]
        assert len(taken) == 5
        assert {number for _, number in taken} < set(range(2, 9))
        assert times[0] >= 180
        assert all(later - earlier >= 60 for earlier, later in zip(times, times[1:]))
        assert node.states[-1] == "Busy"

    def test_an_overload_that_dips_now_and_then_is_still_ended(self):
        node = Startd(ALL_ON)
        node.run(60, *readers(1, 300))
        node.run(60, *readers(6, 300))
        victims = [
            node.run(10, readers(4, 300)[0], latency_ms)["ExecuteIOVictim"]
            for latency_ms in [12, 12, 10] * 10
        ]
        assert node.states[-1] == "Overloaded"
        assert any(victims)

    def test_the_hourly_limit(self):
        node = Startd(ALL_ON._replace(evict_per_hour=3))
        times = [when for when, _ in self.victims(node, 7000, dict.fromkeys(range(1, 17), 1))]
        assert len(times) == 6
        assert all(later - earlier >= 3600 for earlier, later in zip(times, times[3:]))

    def test_most_relief_for_least_lost_work(self):
        node = Startd(ALL_ON)
        self.victims(node, 7200, {1: 1.5, 2: 0.01})
        assert self.victims(node, 300, {1: 3, 2: 0.01, 3: 1, 4: 2, 5: 1})[0][1] == 4

    def test_an_outside_load_evicts_nobody(self):
        node = Startd(ALL_ON)
        assert self.victims(node, 3000, {1: 1, 2: 1}, outside=12) == []
        assert node.states[-1] == "Overloaded"

    def test_nor_does_a_startd_that_says_nothing(self):
        node = Startd(ALL_ON)
        told = node.sample
        node.sample = lambda: told()._replace(claims_until=node.now - 61)
        assert self.victims(node, 1000, dict.fromkeys(range(1, 9), 1)) == []


@pytest.mark.parametrize(
    ("knobs", "cause"),
    [
        ("IO_HOOK_MIN_HEAVY_JOBS = 5\nIO_HOOK_MAX_HEAVY_JOBS = 2", "is above"),
        ("IO_HOOK_EVICT_HOLD = on", "without IO_HOOK_EVICT"),
        ("IO_HOOK_ADMIT = Yes", "START lacks our policy"),
        ("IO_HOOK_EXEMPT = Owner == ", "not a ClassAd expression"),
        ('IO_HOOK_EXEMPT = Owner == "a" or so', "not a ClassAd expression"),
        ('IO_HOOK_EXEMPT = "alice"', "is a string"),
        ("IO_HOOK_EXEMPT = TARGET.ClusterId == 7\nIO_HOOK_EVICT = 1", "only watches"),
    ],
)
def test_contradictory_and_bad_knobs_are_named(condor_config, knobs, cause):
    condor_config(knobs)
    config = read_config()
    settings = parse_settings(config.knobs, config.unparsable)
    assert cause in "; ".join(settings.problems)
    assert (settings.exempt, settings.evict) == ("false", False)


def test_conditions_see_both_the_slot_and_the_job():
    conditions = {"exempt": 'regexp("^realtime\\d", Name) || TARGET.Rt || Owner == "vip"'}
    pairs = [
        ({"name": "realtime1_1@n"}, {"rt": False}),
        ({"name": "slot1_1@n"}, {"rt": "/Expr(2 > 1)/"}),
        ({"name": "slot1_1@n"}, {"owner": "VIP"}),
        ({"name": "slot1_1@n"}, {"owner": "alice", "rt": "text"}),
    ]
    answers = run_helper("evaluator", {"conditions": conditions, "pairs": pairs})
    assert [answer["exempt"] for answer in answers] == [True, True, True, False]


def test_the_manuals_recipes_act_only_on_fresh_figures(flooded):
    knobs = effective("\n".join([SITE, BY_IOPS, BY_LOAD, EVICTING]))
    ad = flooded.child(slot(1))
    ad.update({"JobIOCulpritSeconds": 200.0, "ExecuteIOEnforcing": []})

    def answers(bad=False):
        wanted = job(Wanted=True, Bad=bad)
        return [evaluate(knobs[knob], ad, wanted) for knob in ("START", "PREEMPT")]

    assert answers() == [False, True]
    assert evaluate(RANK.partition("=")[2], job(), ad) == -ad.eval("ExecuteIOLoad5")
    ad["MyCurrentTime"] += 100
    assert (answers(), answers(bad=True)) == ([True, False], [True, True])
    for name in [name for name in ad if re.match("ExecuteIO|JobIO|IOHook", name)]:
        del ad[name]
    assert (answers(), evaluate(RANK.partition("=")[2], job(), ad)) == ([True, False], -1)


LOADS = st.tuples(st.integers(0, 12), st.floats(0, 10**5), st.floats(0.01, 10**4), st.booleans())


@given(st.lists(st.tuples(LOADS, st.integers(1, 12)), max_size=8))
def test_whatever_the_load_the_controllers_keep_their_bounds(steps):
    settings = ALL_ON._replace(min_heavy_jobs=2, max_heavy_jobs=9, evict_after=1, evict_per_hour=2)
    node, victims = Machine(settings), set()
    node.start(0, exempt=True)
    for (jobs, iops, latency_ms, writes), samples in steps:
        for _ in range(samples):
            values = node.run(10, dict.fromkeys(range(jobs), iops), latency_ms, writes=writes)
            assert values["ExecuteIOJobCeiling"] in (None, *range(2, 10))
            assert (values["ExecuteIOStartLimit"] or 16) >= 16
            if values["ExecuteIOVictim"]:
                assert values["ExecuteIOState"] == "Overloaded"
                victims.add(values["ExecuteIOVictim"].partition("@")[0])
    assert len(victims) <= 2
    assert "slot1_0" not in victims


def test_a_job_that_is_barely_heavy_does_not_hold_the_ceiling_down():
    node = Startd(Settings(admit=True))
    node.run(20, {1: 150}, 1)
    assert node.run(200, {1: 70}, 1)["ExecuteIOHeavyJobs"] == 1
    assert node.values["ExecuteIOJobCeiling"] in (3, 4)
