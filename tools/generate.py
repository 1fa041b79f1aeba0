"""Refresh every checked-in file that is made from the code: python -m tools.generate"""

from __future__ import annotations

from pathlib import Path

from tools import adstash_mapping, ganglia_file, policy_file, reference_page

PROJECT = Path(__file__).parent.parent


def _dashboard() -> str:
    from tools import grafana_dashboard  # Grafana's SDK needs Python 3.11

    return grafana_dashboard.text()


FILES = {
    "config.d/99-io-hook-policy.conf": policy_file.text,
    "condor_io_hook/share/io-hook.ganglia": ganglia_file.text,
    "condor_io_hook/share/io-hook-adstash.json": adstash_mapping.field_properties,
    "condor_io_hook/share/io-hook-elasticsearch.json": adstash_mapping.index_mapping,
    "docs/reference.rst": reference_page.page,
    "condor_io_hook/share/io-hook-dashboard.json": _dashboard,
}

if __name__ == "__main__":
    for name, text in FILES.items():
        (PROJECT / name).write_text(text())
