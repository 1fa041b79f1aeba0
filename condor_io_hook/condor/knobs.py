"""The IO_HOOK_* knobs: their table, and what is wrong with a site's."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

from condor_io_hook.common import parsers
from condor_io_hook.common.parsers import bandwidth, boolean, condition, count, duration

WATCHING_STALE_S = 480
OUR_PREFIX = "IO_?HOOKS?_"  # with its likely misspellings
SCHEDD_KNOBS = ("IO_HOOK_TAG_USERS", "IO_HOOK_TAG_COMMANDS")
PROTECTING = ("admit", "drain", "throttle")  # what IO_HOOK_PROTECT = true switches on
LEARN, KIND = "IO_HOOK_LEARN", "IO_HOOK_KIND"
RESTART_SCHEDD = "condor_restart -fast -schedd"  # which keeps its jobs running


class Settings(NamedTuple):
    """Each field but `problems` is the knob IO_HOOK_<FIELD>."""

    interval: float = 10.0
    publish_all: bool = False
    admit: bool = False
    min_heavy_jobs: int = 1
    max_heavy_jobs: int | None = None
    trial: float = 20.0
    evict: bool = False
    evict_after: float = 180.0
    evict_pause: float = 60.0
    evict_per_hour: int = 20
    evict_hold: bool = False
    drain: bool = False
    throttle: bool = False
    max_iops: float | None = None
    max_bandwidth: float | None = None
    background: str = "false"
    exempt: str = "false"
    problems: tuple[str, ...] = ()  # one for each knob that could not be used
    record: int | None = None
    record_dir: str = ""
    watch: tuple[str, ...] = ()
    protect: str = "false"
    update_gap: float | None = 60.0
    measure: bool = True

    def only_watching(self) -> Settings:
        """Return them as they are during a pause."""
        protect = "watch" if self.decides else "false"
        return self._replace(admit=False, evict=False, drain=False, throttle=False, protect=protect)

    @property
    def enforcing(self) -> tuple[str, ...]:
        on = {
            "admit": self.admit,
            "evict": self.evict,
            "hold": self.evict and self.evict_hold,
            "drain": self.drain,
        }
        return tuple(defence for defence in on if on[defence])

    @property
    def any_defence(self) -> bool:
        return bool(self.enforcing or self.throttle)

    @property
    def decides(self) -> bool:
        """Whether the hook runs the defences at all, be it only to say what they would do."""
        return self.protect != "false" or self.any_defence or self.needs_governor

    @property
    def needs_governor(self) -> bool:
        fixed = self.max_iops or self.max_bandwidth
        return bool(self.throttle or fixed or self.background != "false")

    def conditions(self) -> dict[str, str]:
        """Return the expressions that are asked of each job, by their field in a Claim."""
        return {"exempt": self.exempt, "background": self.background}

    @property
    def stale_after_s(self) -> int:
        return max(60, round(6 * self.interval))

    @property
    def claims_stale_after_s(self) -> int:
        """To watch, older word from the startd will do than to act."""
        return self.stale_after_s + (0 if self.any_defence else WATCHING_STALE_S - 60)


class Knob(NamedTuple):
    field: str
    parse: Callable[[str], Any]
    meaning: str

    @property
    def name(self) -> str:
        return "IO_HOOK_" + self.field.upper()


KNOBS = (
    Knob("interval", parsers.interval, "Seconds between samples, from 0.1 to 3600."),
    Knob("publish_all", boolean, "Put every attribute of the JSON into the ad."),
    Knob(
        "update_gap",
        parsers.gap,
        "The least seconds between the updates of the collector that the hook asks for, or never. "
        "A defence that is on asks within 15 s, whatever this says.",
    ),
    Knob("measure", boolean, "Measure a disk that was never measured, when it is idle."),
    Knob(
        "protect",
        parsers.switch,
        "With watch, publish and log what the defences would do. With true, admit, drain and "
        "throttle. A defence's own knob overrides this.",
    ),
    Knob("admit", boolean, "Start a job only if its expected load fits the disk."),
    Knob("min_heavy_jobs", count, "The lowest ceiling on heavy jobs."),
    Knob("max_heavy_jobs", parsers.count_or_none, "The highest ceiling on heavy jobs."),
    Knob(
        "trial",
        duration,
        "Seconds for which a new job is watched before it counts with its measured load.",
    ),
    Knob("evict", boolean, "Evict one culprit at a time."),
    Knob("evict_after", duration, "Seconds of overload before the first is chosen."),
    Knob("evict_pause", duration, "Seconds from one's going to the choice of the next."),
    Knob("evict_per_hour", count, "The most evictions in any hour."),
    Knob("evict_hold", boolean, "Put an evicted job on hold instead of back in the queue."),
    Knob("drain", boolean, "Start nothing while the disk, or a named path, is stalled or broken."),
    Knob("throttle", boolean, "Let the governor find and set limits on heavy jobs."),
    Knob("max_iops", parsers.iops, "The governor's fixed limit for all jobs together: 500, 2k."),
    Knob("max_bandwidth", bandwidth, "The same in bytes a second: 50MB, 50 MiB/s, 50M (binary)."),
    Knob(
        "background", condition, "An expression: the governor gives these jobs only what is spare."
    ),
    Knob("exempt", condition, "An expression of slot and job: no defence touches these jobs."),
    Knob("record", parsers.size, "Keep so much of the latest samples: 200MB. At least 100kB."),
    Knob("record_dir", parsers.directory, "Where to keep them, in place of $(LOG)/io-hook."),
    Knob("watch", parsers.paths, "Further paths to watch, local or not: /data, /cvmfs/sw.org."),
)


class Complaint(NamedTuple):
    """What is wrong with one knob."""

    knob: str
    text: str
    unusable: bool = False  # its default holds in its place


def _value(knob: Knob, text: str, config: Mapping[str, str], unparsable: Container[str]) -> Any:
    if knob.name in unparsable:
        raise ValueError("is not a ClassAd expression")
    value = knob.parse(text)
    sites_own = re.findall(r"\w+", config.get("STARTD_ATTRS", "").lower())
    for word in parsers.unquoted_words(value) if knob.parse is condition else ():
        if word.lower() not in sites_own:
            raise ValueError(f'lacks quotes: write "{word}", or MY.{word} for an attribute')
    return value


def _read(
    config: Mapping[str, str], unparsable: Container[str]
) -> tuple[dict[str, Any], list[Complaint]]:
    fields, found = {}, []
    for knob in KNOBS:
        if not (text := config.get(knob.name, "").strip()):
            continue
        setting = f"{knob.name} = {text[:40]}"
        in_bytes = parsers.as_bytes_if_bits(text) if knob.parse is bandwidth else None
        try:
            fields[knob.field] = _value(knob, text, config, unparsable)
        except ValueError as error:
            why = f"is in bits: write {in_bytes}" if in_bytes else error
            found.append(Complaint(knob.name, f"{setting} {why}", unusable=True))
            continue
        if in_bytes:
            doubt = f"is taken as bytes: write {in_bytes} if you mean bits, or else a capital B"
            found.append(Complaint(knob.name, f"{setting} {doubt}"))
    known = [*(knob.name for knob in KNOBS), *SCHEDD_KNOBS, LEARN, KIND]
    for name in config:
        if re.match(OUR_PREFIX, name) and name not in known and config[name].strip():
            import difflib

            endings = {knob.removeprefix("IO_HOOK_"): knob for knob in known}
            like = difflib.get_close_matches(re.sub(OUR_PREFIX, "", name), endings, 1, 0.55)
            hint = f": did you mean {endings[like[0]]}?" if like else ""
            found.append(Complaint(name, f"{name} is not a knob of ours{hint}"))
    return fields, found


def learns(config: Mapping[str, str]) -> tuple[bool, str]:
    """Return whether an access point is to learn, and what is wrong with the knob."""
    text = config.get(LEARN, "").strip()
    try:
        return bool(text) and boolean(text), ""
    except ValueError as error:
        return False, f"{LEARN} = {text[:40]} {error}"


def complaints(config: Mapping[str, str], unparsable: Container[str] = ()) -> list[Complaint]:
    return _settle(config, unparsable)[1]


def parse_settings(config: Mapping[str, str], unparsable: Container[str] = ()) -> Settings:
    """Read the knobs by upper-case name. A bad one keeps its default and is named.

    `unparsable` are the conditions in which HTCondor found a syntax error.
    """
    settings, found = _settle(config, unparsable)
    return settings._replace(problems=tuple(complaint.text for complaint in found))


def _settle(
    config: Mapping[str, str], unparsable: Container[str]
) -> tuple[Settings, list[Complaint]]:
    fields, found = _read(config, unparsable)
    if fields.get("protect") == "true":
        unset = (
            name for name in PROTECTING if not config.get(f"IO_HOOK_{name.upper()}", "").strip()
        )
        fields.update(dict.fromkeys(unset, True))
    settings = Settings(**fields)
    if config.get("IO_HOOK_EXEMPT", "").strip() and "exempt" not in fields and settings.enforcing:
        # Going on without it would touch the very jobs that the admin wants left alone.
        text = "IO_HOOK_EXEMPT cannot be honoured, so every defence only watches"
        found.append(Complaint("IO_HOOK_EXEMPT", text))
        settings = settings._replace(admit=False, evict=False, drain=False, protect="watch")
    return settings, found + _contradictions(settings, config)


def _contradictions(settings: Settings, config: Mapping[str, str]) -> list[Complaint]:
    rollup = config.get("ADVERTISE_PSLOT_ROLLUP_INFORMATION", "")
    erased = "START" in config and "IOHookRefuses" not in config["START"]
    least, on = settings.min_heavy_jobs, bool(settings.enforcing)
    found = (
        (least > (settings.max_heavy_jobs or least),
         "IO_HOOK_MIN_HEAVY_JOBS", "is above IO_HOOK_MAX_HEAVY_JOBS, which wins"),
        (settings.evict_hold and not settings.evict,
         "IO_HOOK_EVICT_HOLD", "does nothing without IO_HOOK_EVICT"),
        (on and settings.exempt == "true",
         "IO_HOOK_EXEMPT", "is true for every job, so no defence can act"),
        (settings.admit and rollup.lower() == "false",
         "ADVERTISE_PSLOT_ROLLUP_INFORMATION", "is off, so IO_HOOK_ADMIT cannot count new jobs"),
        (on and erased,
         "START", "lacks our policy, so no job is held back: see condor-io-hook doctor"),
    )  # fmt: skip
    return [Complaint(knob, f"{knob} {text}") for holds, knob, text in found if holds]
