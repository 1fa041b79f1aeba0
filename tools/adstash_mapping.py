"""The types of our job attributes for condor_adstash, made from the table of attributes."""

from __future__ import annotations

import json

from condor_io_hook.node.publish.attributes import HISTORY, TOTALS

# Whatever is no number or flag is text, which condor_adstash keeps as a keyword.
_TYPES = {"real": "double", "integer": "long", "boolean": "boolean"}


def _properties() -> dict[str, dict[str, str]]:
    return {
        name: {"type": _TYPES.get(row.type, "keyword")}
        for row in HISTORY + TOTALS
        for name in row.names(everything=True)
    }


def field_properties() -> str:
    """For ADSTASH_CUSTOM_FIELD_PROPERTIES."""
    return json.dumps(_properties(), indent=1) + "\n"


def index_mapping() -> str:
    """For the index itself. Without that knob, condor_adstash sends names in lower case."""
    properties = {name.lower(): kind for name, kind in _properties().items()}
    return json.dumps({"properties": properties}, indent=1) + "\n"
