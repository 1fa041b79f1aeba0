"""How every sentence names a job and a latency."""

from condor_io_hook.sample import Claim


def job_name(slot: str, claim: Claim) -> str:
    return slot.partition("@")[0] + (f" (job {claim.job_id} of {claim.user})" if claim.user else "")


def milliseconds(ms: float) -> str:
    return f"{ms:.0f} ms" if ms >= 10 else f"{ms:.2g} ms"
