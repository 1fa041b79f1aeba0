"""Why jobs get less CPU than they asked for."""

from __future__ import annotations

from collections.abc import Iterator

from condor_io_hook.admin.doctor.finding import NOTE, OK, Finding
from condor_io_hook.admin.outsiders import Outsider
from condor_io_hook.common.text import short
from condor_io_hook.node.publish.words import job_name
from condor_io_hook.node.report import JobReport, Report

WAITING_PERCENT = 15
OVERUSE_CPUS = 0.8
MOST_JOBS = 8


def _own_causes(job: JobReport) -> Iterator[tuple[str, str]]:
    used, asked, detail = job.cpus_used or 0.0, job.claim.cpus, job.detail
    if asked is not None and used > asked + OVERUSE_CPUS:
        yield (
            f"uses {used:.1f} cores and asked for {asked:g}",
            "have its owner raise request_cpus or start fewer threads",
        )
    if detail is None:
        return
    if detail.cpu_limit and used >= 0.8 * detail.cpu_limit:
        yield (
            f"is held to {detail.cpu_limit:.2g} cores by its own cpu.max, not by other work",
            "raise or remove that limit",
        )
    waits, limit = job.waits.memory_pressure or 0.0, detail.memory_limit
    if limit and (detail.memory_bytes or 0) >= 0.9 * limit and waits >= 1:
        yield (
            f"is at its memory limit of {short(limit, 'B')}, and waits for memory "
            f"{waits:.0f}% of the time instead of computing",
            "have its owner raise request_memory, or raise the site's cgroup memory limits",
        )


def missing_cpu(report: Report, outsiders: list[Outsider], cores: int) -> Iterator[Finding]:
    host = report.directories[0].host
    jobs, others = host.job_cpus[0], host.other_cpus[0] or 0.0
    if jobs is None:
        return
    # cgroup v1 has no pressure for jobs; the machine's is the nearest thing.
    waiting = host.jobs_pressure["cpu some"][0]
    waiting = host.host_pressure["cpu some"][0] if waiting is None else waiting
    summary = f"jobs use {jobs:.1f} of {cores} cores, and everything else {others:.1f}"
    if waiting is not None:
        summary += f"; work waits for a CPU {waiting:.0f}% of the time"
    full = jobs + others >= 0.8 * cores
    contended = bool(report.jobs) and full and (waiting is None or waiting >= WAITING_PERCENT)
    if contended and others >= 0.5:
        names = ", ".join(
            f"{p.name} (pid {p.pid} of {p.user}, {p.cpus:.1f})" for p in outsiders if p.cpus >= 0.1
        )
        text = f"programs outside HTCondor squeeze the jobs: {summary}" + (
            f"; most of all {names}" if names else ""
        )
        yield Finding(
            NOTE, "cpu", text, "stop them, lower NUM_CPUS, or test ExecuteOtherCpus1 in START"
        )
    elif contended:
        fix = f"offer no more than {cores} cores (NUM_CPUS), and check jobs' request_cpus"
        yield Finding(NOTE, "cpu", f"jobs compete with each other: {summary}", fix)
    else:
        yield Finding(OK, "cpu", summary)
    causes = [
        Finding(NOTE, "cpu", f"{job_name(job.slot, job.claim)} {text}", fix)
        for job in report.jobs
        for text, fix in _own_causes(job)
    ]
    yield from causes[:MOST_JOBS]
    if causes[MOST_JOBS:]:
        text = f"there are {len(causes) - MOST_JOBS} more such jobs"
        yield Finding(NOTE, "cpu", text, "see: condor-io-hook top")
