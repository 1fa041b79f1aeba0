"""How every sentence names a job and a latency."""

from condor_io_hook.node.sample import Claim


def job_name(slot: str, claim: Claim) -> str:
    return slot.partition("@")[0] + (f" (job {claim.job_id} of {claim.user})" if claim.user else "")


def milliseconds(ms: float) -> str:
    return f"{ms:.0f} ms" if ms >= 10 else f"{ms:.2g} ms"


def whose(slot: str, claim: Claim) -> list[str]:
    """Return the columns SLOT, OWNER and JOB."""
    return [slot.partition("@")[0], claim.user.partition("@")[0] or "-", claim.job_id or "-"]
