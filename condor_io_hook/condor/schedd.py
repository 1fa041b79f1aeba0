"""One schedd's queue and history, and the collector, through HTCondor's own tools.

A tool can be timed out, and it finishes its transaction even if we hang or die.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Generator, Iterable, Sequence
from typing import IO, Any

from condor_io_hook.common.errors import Problem
from condor_io_hook.common.files import read
from condor_io_hook.condor.config import Config, local_name_in, under_startd
from condor_io_hook.condor.startd import ask_schedds_knobs, tool

SCHEDD_PATIENCE_S, COLLECTOR_PATIENCE_S = 120, 10
_KNOBS = r"(^|\.)(IO_HOOK_LEARN|SPOOL|RUN|HISTORY|BIN|SCHEDD_ADDRESS_FILE|SCHEDD_CRON_JOBLIST)$"
_AD_END = re.compile(rb"\n\}\n")  # JSON has no line break in a string, and indents nested ads

Ad = dict[str, Any]  # by lower-case name
Ads = Generator[Ad, None, None]


def running_schedds_config() -> Config:
    """Under a schedd it is that one's. Otherwise it is that of this machine's usual schedd."""
    config, where = Config({}, True, "", None, None, []), ""
    if under_startd():  # which is true under any daemon
        command = (read(f"/proc/{os.getppid()}/cmdline") or "").split("\0")
        config = config._replace(local_name=local_name_in(command))
        where = os.environ["CONDOR_INHERIT"].split()[1]
    return config._replace(knobs=ask_schedds_knobs(config, _KNOBS, where))


class Schedd:
    def __init__(self, config: Config) -> None:
        """With no knobs in the `config`, the tools go by the configuration files."""
        self._config = config
        places = {name: config.knobs.get(name) for name in ("HISTORY", "SCHEDD_ADDRESS_FILE")}
        self._environment = {
            **{name: value for name, value in os.environ.items() if "_INHERIT" not in name},
            **{f"_CONDOR_{name}": value for name, value in places.items() if value},
            "_CONDOR_SCHEDD_HOST": "",
        }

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
        for _ in self._output("the schedd refuses an edit", command, SCHEDD_PATIENCE_S):
            pass

    def _ads(self, whom: str, command: Sequence[str], names: Sequence[str], limit_s: float) -> Ads:
        """One ad that cannot be read costs only that ad."""
        question, rest = [*command, "-json", "-attributes", ",".join(names)], b""
        for chunk in self._output(f"{whom} gives no answer", question, limit_s):
            *texts, rest = _AD_END.split(rest + chunk)
            for text in texts:
                try:
                    body = text[text.index(b"{") :].decode(errors="replace")
                    ad = json.loads(body + "}", strict=False)
                except (ValueError, RecursionError):
                    continue
                yield {name.lower(): value for name, value in ad.items()}

    def _output(
        self, failure: str, command: Sequence[str], limit_s: float
    ) -> Generator[bytes, None, None]:
        with tempfile.TemporaryFile() as errors, self._start(command, errors) as process:
            timer = threading.Timer(limit_s or threading.TIMEOUT_MAX, process.kill)
            timer.daemon = True
            timer.start()
            try:
                assert process.stdout
                while chunk := os.read(process.stdout.fileno(), 1 << 20):
                    yield chunk
                status = process.wait()
            finally:
                timer.cancel()
                process.kill()
            if status:
                errors.seek(0)
                words = " ".join(errors.read(200).decode(errors="replace").split())
                raise Problem(f"{failure}: {words if status > 0 else f'not within {limit_s} s'}")

    def _start(self, command: Sequence[str], errors: IO[bytes]) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                [tool(self._config, command[0]), *command[1:]],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=self._environment,
            )
        except OSError as error:
            raise Problem(f"cannot run HTCondor's {command[0]}: {error.strerror}") from None
