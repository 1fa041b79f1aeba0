"""Our files change no decision of a site's own policy. CI runs this on several bindings."""

import itertools
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from condor_io_hook.condor.bindings import classad, htcondor
from tests.site_reader import load, slot_ad

# What the startd does where a knob is not set, or is not of the right type.
DEFAULTS = {
    "MAXJOBRETIREMENTTIME": 0, "START": True, "PREEMPT": False, "PREEMPT_VANILLA": None,
    "SLOT_TYPE_1_START": None, "SLOT_TYPE_1_PREEMPT": None, "WANT_SUSPEND": False,
    "WANT_HOLD": False, "SLOT_TYPE_1_WANT_HOLD": None, "KILL": False, "IS_OWNER": False,
    "WANT_HOLD_SUBCODE": 0, "WANT_HOLD_REASON": "",
}  # fmt: skip
NUMBERS = ("MAXJOBRETIREMENTTIME", "WANT_HOLD_SUBCODE")
CONDITIONS = [name for name in DEFAULTS if name not in (*NUMBERS, "WANT_HOLD_REASON")]
ON = "IO_HOOK_ADMIT = true\nIO_HOOK_EVICT = yes\nIO_HOOK_EVICT_HOLD = true\nIO_HOOK_DRAIN = 1\n"
OFF = 'IO_HOOK_ADMIT = False\nIO_HOOK_EVICT = "no"\nIO_HOOK_DRAIN = $(DETECTED_CPUS) > 9999\n'
SITUATIONS = [
    ({"NodeOK": ok, "Quiet": quiet, "TotalJobRunTime": run_s, "Memory": 10}, job)
    for ok, quiet, run_s, job in itertools.product(
        (True, False, None), (True, False), (5, 5000),
        ({}, *({"User": f"{o}@ap", "Owner": o, "Big": o == "a"} for o in "ab")),
    )
]  # fmt: skip
TERMS = ["NodeOK", "Quiet", "TARGET.Big", "true", "false", '(TARGET.Owner == "a")']
TEMPLATES = [
    "use policy : preempt_if(TOO_BIG)",
    "use policy : want_hold_if(TOO_BIG, 7, it is too big)",
    "use policy : hold_if_memory_exceeded",
    "use policy : limit_job_runtimes(100)",
    "use policy : always_run_jobs",
    "use policy : desktop",
]


def decisions(knobs):
    """Return what the startd would do in each situation. A knob that does not parse stops it."""
    try:
        ads = [slot_ad(knobs, *situation) for situation in SITUATIONS]
    except Exception:
        return None

    def decision(ad, name):
        value = ad.eval(name) if name in ad else DEFAULTS[name]
        if type(value) in (bool, int, str) or name.endswith(("START", "OWNER")):
            return value
        return False if name.startswith("SLOT") and name in ad else DEFAULTS[name]

    return {name: [decision(ad, name) for ad in ads] for name in DEFAULTS}


@st.composite
def statements(draw, careful):
    """A knob is built from itself and those before it. A careful site makes each one term."""
    name = draw(st.sampled_from([*CONDITIONS, "MAXJOBRETIREMENTTIME", "template"]))
    if name == "template":
        return draw(st.sampled_from(TEMPLATES[-2:-1] if careful else TEMPLATES))
    if name == "MAXJOBRETIREMENTTIME":
        forms = ["100", "2 * $(HOUR)", "Quiet ? 10 : 9000", "$(MAXJOBRETIREMENTTIME:7) + 60"]
        text = draw(st.sampled_from(forms))
    else:
        earlier = [f"$({knob}:true)" for knob in CONDITIONS[: CONDITIONS.index(name) + 1]]
        earlier = [macro for macro in earlier if "WANT_HOLD" not in macro]  # we always define it
        parts = st.sampled_from(earlier) | st.sampled_from(TERMS)
        forms = ["{}", "!{}", "{} && {}", "{} || {}", "{} =?= false", "{} ? {} : {}"]
        forms.append("TotalJobRunTime > $(MAXJOBRETIREMENTTIME:3600)")
        text = draw(st.sampled_from(forms)).format(draw(parts), draw(parts), draw(parts))
    if careful:
        return f"{name} = ({text})"
    return f"{name} = {text}{draw(st.sampled_from(['', '', '', ' // why']))}"


def sites(careful):
    file = st.lists(statements(careful), max_size=5).map("\n".join)
    return st.tuples(file.map("TOO_BIG = (TARGET.Big =?= true)\n".__add__), file)


def with_and_without(before, after, *switches):
    """Our knobs go in the last file. Return stock's decisions, and ours with doctor's warnings."""
    variants = [(before, after, False), *((before, f"{after}\n{s}", True) for s in switches)]
    (stock, _), *ours = load(variants, list(DEFAULTS))
    return decisions(stock), [(decisions(knobs), warned) for knobs, warned in ours]


REPORTED = [
    "MAXJOBRETIREMENTTIME = 100\nPREEMPT = TotalJobRunTime > $(MAXJOBRETIREMENTTIME)",
    "PREEMPT = TotalJobRunTime > $(MAXJOBRETIREMENTTIME:3600)",
    "PREEMPT = TARGET.Big\nWANT_HOLD = NodeOK && $(PREEMPT)",
    "PREEMPT = TARGET.Big\nWANT_SUSPEND = !$(PREEMPT)",
    "START = NodeOK\nIS_OWNER = $(START) =?= false",
    "START = NodeOK // a comment\nPREEMPT = Quiet // another",
    "START = $(NOT_SET)\nPREEMPT = $(NOT_SET)\nMAXJOBRETIREMENTTIME = $(NOT_SET)",
    "START =\nWANT_SUSPEND =",
    *(f"TOO_BIG = (TARGET.Big =?= true)\n{template}" for template in TEMPLATES),
    "use policy : hold_if_memory_exceeded\nuse policy : preempt_if_runtime_exceeds(100)",
]


@pytest.mark.parametrize("site", REPORTED, ids=range(len(REPORTED)))
def test_ordinary_policies_in_a_file_before_ours_and_after(site):
    lines = site.split("\n")
    for cut in range(len(lines) + 1):
        stock, ours = with_and_without("\n".join(lines[:cut]), "\n".join(lines[cut:]), "", ON)
        assert stock is not None
        assert ours == [(stock, [])] * 2


@given(sites(careful=False))
@example(("PREEMPT = NodeOK || Quiet", "WANT_SUSPEND = !$(PREEMPT)"))
def test_with_the_defences_off_no_decision_differs(site):
    stock, ours = with_and_without(*site, "", OFF)
    assert [found for found, _ in ours] == [stock] * 2


@given(sites(careful=True))
def test_with_the_defences_on_and_no_hook_no_decision_differs(site):
    stock, ours = with_and_without(*site, ON)
    assert ours == [(stock, [])]


@given(sites(careful=False))
@example(("PREEMPT = NodeOK || Quiet", "WANT_SUSPEND = !$(PREEMPT)"))
@example(("START = NodeOK && Quiet\nIS_OWNER = $(START) =?= false", ""))
def test_where_missing_parentheses_would_change_a_decision_the_site_is_told_first(site):
    stock, [(_, warned_while_off), (on, warned)] = with_and_without(*site, "", ON)
    if stock is not None:
        assert {name for name in stock if stock[name] != on[name]} <= set(warned)
    assert warned_while_off == warned


@pytest.mark.parametrize(
    ("text", "on"),
    [
        *((text, True) for text in ("true", "Yes", "on", '"T"', "2", "$(DETECTED_CPUS) > 0")),
        *((text, False) for text in ("", "FALSE", "off", '"no"', "0", "1 > 64", "false // why")),
        *((text, True) for text in ("tru", '"', "(", "a b", "\\ x", "$(", "[]", "x = 1", "$$(a)")),
    ],
)
def test_whatever_a_switch_says_the_policy_parses(text, on):
    """A mistyped switch counts as on, which is harmless: the hook then enforces nothing."""
    [(knobs, _)] = load([("", f"IO_HOOK_EVICT = {text}\n", True)], list(DEFAULTS))
    assert decisions(knobs) is not None
    assert ["IOHook" in knobs[name] for name in ("START", "PREEMPT")] == [on, on]


@pytest.mark.parametrize(
    ("site", "seconds"),
    [("", 300), ("20", 20), ("120", 120), ("$(HOUR)", 3600), ("5 * $(MINUTE)", 300), ("2 * 5", 10)],
)
@pytest.mark.parametrize("defence", ["ADMIT", "EVICT", "DRAIN", "THROTTLE"])
def test_update_interval_is_lowered_only_where_it_must_be(site, seconds, defence):
    release = tuple(map(int, re.search(r"(\d+)\.(\d+)\.(\d+)", htcondor.version()).groups()))
    late = any(
        first <= release < mended
        for first, mended in (
            ((23, 7), (24, 0, 21)), ((24, 1), (24, 12, 21)),
            ((25,), (25, 0, 11)), ((25, 1), (25, 11)),
        )
    )  # fmt: skip
    before = f"UPDATE_INTERVAL = {site}\n" * bool(site) + "PERIOD = $(UPDATE_INTERVAL)"
    variants = [
        ("", False),
        (f"IO_HOOK_{defence} = false", True),
        (f"IO_HOOK_{defence} = on", True),
    ]
    stock, off, on = (k["PERIOD"] for k, _ in load([(before, *v) for v in variants], ["PERIOD"]))
    assert off == stock
    assert classad.ExprTree(on).eval() == (min(30, seconds) if late else seconds)
    assert on.isdigit() == stock.isdigit()  # which a cron job's PERIOD needs


class TestOurVictim:
    """The site's own reasons to preempt or hold do not apply to this job."""

    SITE = "PREEMPT = TARGET.Big\nKILL = $(PREEMPT)\n"
    HOLDS = 'WANT_HOLD = $(PREEMPT)\nWANT_HOLD_REASON = "too big"\n'

    def fate(self, before, after, enforcing):
        [(attributes, _)] = load([(before, after + ON, True)], ["STARTD_ATTRS"])
        names = [*DEFAULTS, *attributes["STARTD_ATTRS"].split()]
        [(knobs, _)] = load([(before, after + ON, True)], names)
        published = {
            "Name": "slot1_1@n", "JobStart": 5, "ExecuteIOVictim": "slot1_1@n 5",
            "MyCurrentTime": 9, "ExecuteIOUpdateTime": 9, "ExecuteIOStaleAfter": 60,
            "ExecuteIOEnforcing": enforcing, "JobIOEvictionUsage": "ours", "State": "Claimed",
        }  # fmt: skip
        ad = slot_ad(knobs, published, {"Big": False})
        assert ad.eval("PREEMPT") is True
        ad["Activity"] = "Retiring"
        fate = ad.eval("WANT_HOLD") and ad.eval("WANT_HOLD_REASON")
        ad.update({"State": "Preempting", "Activity": "Vacating"})
        assert ad.eval("KILL") is False
        return fate

    @pytest.mark.parametrize("files", [(SITE + HOLDS, ""), (SITE, HOLDS)], ids=["before", "after"])
    def test_goes_back_to_the_queue(self, files):
        assert self.fate(*files, ["evict"]) is False

    def test_or_is_held_with_our_reason(self):
        assert self.fate(self.SITE + self.HOLDS, "", ["evict", "hold"]) == "ours"
