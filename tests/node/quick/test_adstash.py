"""HTCondor's own condor_adstash, on our mappings and the history of a real schedd."""

import json

import pytest

from condor_io_hook.admin.install.config_files import SHARE
from condor_io_hook.node.publish.ads import literal
from condor_io_hook.node.publish.attributes import HISTORY, TOTALS
from tests.node.vm import wait_for

EXAMPLES = {"real": 1234.5, "integer": 7, "boolean": True, "string": "it read too much"}
VALUES = {name: EXAMPLES[row.type] for row in HISTORY + TOTALS for name in row.names(True)}


def stash(node, directory):
    """Return the one job's document, and the types that the index would be given."""
    node.run(f"""
        mkdir {directory}; cd {directory}
        condor_adstash --ad_file $(condor_config_val HISTORY) --interface jsonfile --json_dir . \\
            --log_file log
    """)
    (document,) = json.loads(node.run(f"cat {directory}/[0-9]*.json"))
    return document, json.loads(node.run(f"cat {directory}/*_mappings.json"))["properties"]


def test_our_figures_are_stored_as_numbers(node):
    if "--custom_field_properties" not in node.run("condor_adstash --help"):
        pytest.skip("this release's condor_adstash takes no mapping")
    # The job brings the attributes as the hook would write them, so that it has every one.
    lines = [f"+{name} = {literal(value)}" for name, value in VALUES.items()]
    node.submit("sleep 1", extra="\n".join([*lines, "hold = true"]))
    node.run("condor_rm -all")
    wait_for(lambda: node.run("condor_history -af ClusterId"), 60, "the job's history")

    # Unaided, it sends text under the names that our mapping for the index has.
    document, _ = stash(node, "/tmp/unaided")
    for_index = json.loads((SHARE / "io-hook-elasticsearch.json").read_text())["properties"]
    assert {name: document[name] for name in for_index} == {
        name.lower(): str(value) for name, value in VALUES.items()
    }

    node.write("/etc/condor/ours.json", (SHARE / "io-hook-adstash.json").read_text())
    node.configure("ADSTASH_CUSTOM_FIELD_PROPERTIES = /etc/condor/ours.json", hook=False)
    document, types = stash(node, "/tmp/aided")
    assert {name: document[name] for name in VALUES} == VALUES
    assert types["JobIOPSUsage"] == {"type": "double"}
    assert types["JobIOEvictionUsage"] == {"type": "keyword"}
    assert {name.lower(): types[name] for name in VALUES} == for_index
