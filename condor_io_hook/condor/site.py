"""How one startd is laid out, as far as reading its jobs needs to know."""

from typing import NamedTuple, Optional


class Site(NamedTuple):
    """The defaults suit a copied tree, where no configuration can be asked."""

    execute: str = "/var/lib/condor/execute"
    slot_execute: tuple[tuple[int, str], ...] = ()  # SLOT<N>_EXECUTE
    execute_aliases: tuple[str, ...] = ()  # other paths that job cgroups are named after
    cgroup_bases: tuple[str, ...] = ("htcondor",)  # empty when BASE_CGROUP is
    slot_prefixes: tuple[str, ...] = ()  # none: any word
    startd_name: Optional[str] = None  # "" for the unnamed startd; None: any
    startd_cgroup: Optional[str] = None  # None: search for the jobs
    volume_group: Optional[str] = None  # of job volumes; "" for none; None: any
    volume_file: str = ""  # the loop file under that group
    watch: tuple[str, ...] = ()  # IO_HOOK_WATCH
    reads_nfs: bool = True
    startd_pid: Optional[int] = None
