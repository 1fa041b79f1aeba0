"""A report as ClassAds, in the startd's cron protocol."""

from __future__ import annotations

from condor_io_hook.model.attributes import NODE
from condor_io_hook.model.report import Report, Value
from condor_io_hook.model.settings import Settings
from condor_io_hook.output.text import printable

MAX_STRING_BYTES = 400  # every dynamic slot carries a copy to the collector


def literal(value: Value) -> str:
    if value is None:
        return "undefined"  # leaving it out would keep the old value in the startd
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        # Always with a point, so that condor_adstash does not type the field as an integer.
        return f"{value:.1f}" if value >= 1000 else repr(round(value, 3))
    if isinstance(value, int):
        return str(value)
    # HTCondor's two string syntaxes disagree about backslashes, so we emit none of the text's.
    data = printable(value).replace("\\", "?").encode()
    if len(data) > MAX_STRING_BYTES:
        data = data[: MAX_STRING_BYTES - 3] + b"..."
    return '"' + data.decode(errors="ignore").replace('"', '\\"') + '"'


class AdWriter:
    def __init__(self, settings: Settings) -> None:
        self._names = [name for row in NODE for name in row.names(settings.publish_all)]
        self._directory_tags = 0

    def format(self, report: Report) -> str:
        """Return an untagged ad for every slot, then one for the slots of each other directory."""
        lines = []
        for index, (storage, values) in enumerate(report.directories):
            if index:
                slots = ", ".join(map(str, storage.slots))
                lines.append(f"SlotMergeConstraint = member(TARGET.SlotID, {{{slots}}})")
            lines += [f"{name} = {literal(values[name])}" for name in self._names]
            lines.append(f"- dir{index}" if index else "-")
        # The startd never forgets a tag, so one that is no longer needed must match nothing.
        for index in range(len(report.directories), self._directory_tags):
            lines += ["SlotMergeConstraint = false", f"- dir{index}"]
        self._directory_tags = len(report.directories)
        return "\n".join(lines) + "\n"
