"""The pool's view: one query, with a projection."""

from __future__ import annotations

from condor_io_hook.condor.bindings import htcondor
from condor_io_hook.errors import Problem
from condor_io_hook.model.pool import ATTRIBUTES, JOB_ATTRIBUTES, Slot

# Of the dynamic slots, only those of jobs that stand out say anything new.
CONSTRAINT = "DynamicSlot =!= true || JobIOPS1 =!= undefined"
TIMEOUT_S = 8


def query_slots(pool: str | None) -> list[Slot]:
    name = pool or htcondor.param.get("COLLECTOR_HOST")
    if not name:
        raise Problem("no collector is configured here: give --pool")
    htcondor.param["QUERY_TIMEOUT"] = str(TIMEOUT_S)
    projection = [*ATTRIBUTES, *JOB_ATTRIBUTES]
    try:
        ads = htcondor.Collector(pool).query(htcondor.AdTypes.Startd, CONSTRAINT, projection)
    except Exception as error:  # each version of the bindings has its own kinds
        raise Problem(f"the collector {name} does not answer: {error}") from None
    return list(ads)
