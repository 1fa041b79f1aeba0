"""One schedd's queue and history, and the collector."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from condor_io_hook.common.children import NotStarted
from condor_io_hook.common.files import read
from condor_io_hook.condor.config import Config, local_name_in, parents_address
from condor_io_hook.condor.startd import ask_schedds_knobs
from condor_io_hook.condor.tools import Ads, Failed, Tool

SCHEDD_PATIENCE_S, COLLECTOR_PATIENCE_S = 120, 10
_KNOBS = (
    r"(^|\.)(IO_HOOK_(LEARN|KIND)|SPOOL|RUN|HISTORY|BIN|SCHEDD_ADDRESS_FILE|SCHEDD_CRON_JOBLIST)$"
)


def running_schedds_config() -> Config:
    """Under a schedd it is that one's. Otherwise it is that of this machine's usual schedd."""
    config = Config({}, True, "", None, None, [], parents_address())
    if config.address:
        command = (read(f"/proc/{os.getppid()}/cmdline") or "").split("\0")
        config = config._replace(local_name=local_name_in(command))
    return config._replace(knobs=ask_schedds_knobs(config, _KNOBS, config.address))


def knob_in_files(name: str) -> str:
    """Return it as a schedd of this machine would read it. The schedd need not run."""
    try:
        question = "condor_config_val", "-subsystem", "SCHEDD", name
        return Tool(*question, whom=question[0], timeout_s=SCHEDD_PATIENCE_S).text().strip()
    except (Failed, NotStarted):  # it is not defined, or the next tool will say what is wrong
        return ""


class Schedd:
    def __init__(self, config: Config) -> None:
        """With no knobs in the `config`, the tools go by the configuration files."""
        self._directory = config.knobs.get("BIN", "")
        places = {name: config.knobs.get(name) for name in ("HISTORY", "SCHEDD_ADDRESS_FILE")}
        self._knobs = {name: value for name, value in places.items() if value}
        self._knobs["SCHEDD_HOST"] = ""
        if config.address:  # the tools try these two first, and they may be another schedd's
            self._knobs.update(SCHEDD_DAEMON_AD_FILE="", SCHEDD_SUPER_ADDRESS_FILE="")
        if config.address and "SCHEDD_ADDRESS_FILE" not in self._knobs:
            self._knobs["SCHEDD_ADDRESS_FILE"] = self._address_file(config.address)

    def _address_file(self, address: str) -> str:
        """Stand in for a schedd that writes none. condor_q takes an address in no other way."""
        version = self._tool("condor_version", ["condor_version"], COLLECTOR_PATIENCE_S).text()
        os.write(file := os.memfd_create("address"), f"{address}\n{version}".encode())
        return f"/proc/{os.getpid()}/fd/{file}"

    def jobs(self, constraint: str, attributes: Sequence[str]) -> Ads:
        question = "condor_q", "-allusers", "-constraint", constraint, "-stream-results"
        return self._ads("the schedd", question, attributes, SCHEDD_PATIENCE_S)

    def history(self, attributes: Sequence[str], *flags: str, patience_s: float = 0) -> Ads:
        """The jobs that left the queue last come first. The schedd has no work with it."""
        return self._ads("condor_history", ("condor_history", *flags), attributes, patience_s)

    def slots_of(self, clusters: Iterable[int], having: str, attributes: Sequence[str]) -> Ads:
        names = "".join(f"c{cluster}=1;" for cluster in clusters)
        constraint = f'{having} > 0 && [{names}][strcat("c", split(JobId, ".")[0])] =?= 1'
        question = "condor_status", "-constraint", constraint
        return self._ads("the collector", question, attributes, COLLECTOR_PATIENCE_S)

    def edit(self, which: Sequence[str], attributes: dict[str, str]) -> None:
        """`which` is as for condor_qedit. All are set in one transaction."""
        pairs = [f"{name}={value}" for name, value in attributes.items()]
        command = "condor_qedit", *which, *pairs
        try:
            self._tool("the schedd", command, SCHEDD_PATIENCE_S).text()
        except Failed as error:
            raise Failed("the schedd refuses an edit", "", error.errors) from None

    def _ads(self, whom: str, command: Sequence[str], names: Sequence[str], limit_s: float) -> Ads:
        question = *command, "-json", "-attributes", ",".join(dict.fromkeys(names))
        return self._tool(whom, question, limit_s).json_ads()

    def _tool(self, whom: str, command: Sequence[str], limit_s: float) -> Tool:
        return Tool(
            *command,
            whom=whom,
            timeout_s=limit_s or None,
            directory=self._directory,
            knobs=self._knobs,
        )
