"""What to do about a problem that the running hook or governor reports in its own words."""

from __future__ import annotations

import re

ALLOW_READ = (
    "let user condor authenticate on this node. Add FS to the methods that you have, as in "
    "'SEC_READ_AUTHENTICATION_METHODS = IDTOKENS, FS' and "
    "'SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS, FS', set "
    "'ALLOW_READ = $(ALLOW_READ), condor@$(UID_DOMAIN)', and run condor_reconfig. "
    "If it still refuses, the StartLog says why"
)
JOIN_DOCKERS_GROUP = (
    "run usermod -aG docker condor, and restart HTCondor when the node's jobs allow it. That "
    "group has the power of root, as sudo docker has"
)
_ASK_THE_STARTD = (
    "see whether condor_status -direct answers user condor, and read the StartLog. A startd that "
    "is only busy is asked again"
)

# The first pattern that is found in the problem's text gives the fix.
_OF_THE_HOOK = {
    r"(is not kept in|are not used).* newer release": (
        "upgrade to the release that wrote that file, or delete it to start afresh"
    ),
    r"(is not kept in|are not used).* does not answer": (
        "see with iostat -x and dmesg what holds up the disk under that file"
    ),
    r"is not kept in .* damaged": (
        "delete that file and run condor_reconfig, or wait: the hook replaces it as it learns"
    ),
    r"is not kept in": (
        "make sure that SPOOL exists, and that user condor owns its directory io-hook and can "
        "write the files there; free space there, and run condor_reconfig"
    ),
    r"measurements in .* are not used": (
        "as root, delete that file, and run condor-io-hook measure while the disk is idle"
    ),
    r"cannot read HTCondor's configuration": (
        "as user condor, run condor_config_val -summary. Correct the file and line that it names; "
        "if it hangs, look for an 'include command' or a network mount among the configuration "
        "files. On a node that is only short of CPU, wait: the hook tries again by itself"
    ),
    r"refuses READ": ALLOW_READ,
    r"the startd|no startd": _ASK_THE_STARTD,
    r"is closed to this user": JOIN_DOCKERS_GROUP,
    r"Docker is not running|Docker at .* does not know": (
        "start Docker, or set DOCKER_HOST in /etc/sysconfig/condor to the socket of the Docker "
        "that the knob DOCKER uses"
    ),
    r"Docker has not started": (
        "see what holds them up with docker ps -a and journalctl -u docker, or condor_rm the jobs"
    ),
    r"Docker's containers are in no cgroup": (
        "run HTCondor outside a container of its own, mount /proc without hidepid, and give no "
        "--cgroup-parent that lies in a job's cgroup"
    ),
    r"Docker": (
        "check that docker ps answers user condor, and that /proc is mounted without hidepid"
    ),
    r"lack parentheses": "write ($(KNOB)) in the knob that the finding on the policy names",
    r"NFS is not watched": "let the automounter expire unused mounts sooner",
    r"cannot keep state": "make that directory writable for user condor, and free space there",
    r"was set aside": "delete that file if you do not need it: the averages have started afresh",
    r"the recorder has lost samples": (
        "make that directory writable for user condor, on a disk that has room and is not flooded"
    ),
}
_OF_THE_GOVERNOR = {
    r"cannot read HTCondor's configuration": (
        "run condor_config_val -summary, correct the file and line that it names, and run "
        "condor_reconfig"
    ),
    r"the startd does not tell": _ASK_THE_STARTD,
    r"last good settings": "correct that knob, and run condor_reconfig",
    r"a limit that is not ours": (
        "find what else sets io.max or a CPU weight there, such as IOReadIOPSMax in a systemd "
        "unit, and keep either that limit or ours"
    ),
    r"disk limits may not hold": (
        "put EXECUTE on a local ext4, xfs or btrfs filesystem, with cgroup v2 and BASE_CGROUP "
        "set; or unset IO_HOOK_MAX_* and IO_HOOK_THROTTLE"
    ),
    r"(io|cpu)\.\w+: ": (
        "check that /sys/fs/cgroup is writable for root, and that the startd's unit has "
        "Delegate=true"
    ),
}


def _fixes(table: dict[str, str], text: str) -> list[str]:
    return [fix for pattern, fix in table.items() if re.search(pattern, text)]


def for_the_hook(text: str) -> str:
    """A hook of another release can say what this one does not know."""
    otherwise = "run condor_reconfig to restart the hook, and read journalctl -t condor-io-hook"
    return next(iter(_fixes(_OF_THE_HOOK, text)), otherwise)


def for_the_governor(text: str, unit: str) -> str:
    """The governor joins its problems into one text, so each part gets its fix."""
    found = (fix for part in text.split("; ") for fix in _fixes(_OF_THE_GOVERNOR, part)[:1])
    otherwise = f"run systemctl restart {unit}, and read journalctl -u {unit}"
    return "; also ".join(dict.fromkeys(found)) or otherwise
