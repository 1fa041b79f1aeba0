"""Lay out what both packages carry: python packaging/stage.py ROOT PYTHON_DIRECTORY"""

from __future__ import annotations

import gzip
import os
import shutil
import sys
from pathlib import Path

import shtab
from argparse_manpage.manpage import Manpage

from condor_io_hook import __version__
from condor_io_hook.admin.install import units
from condor_io_hook.cli.main import build_parser

PROJECT = Path(__file__).resolve().parent.parent
PROGRAM = """#!/usr/bin/python3 -I
from condor_io_hook.cli.main import main

raise SystemExit(main())
"""


def stage(root: Path, python_directory: str) -> None:
    def put(path: str, data: str | bytes, mode: int = 0o644) -> None:
        file = root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data.encode() if isinstance(data, str) else data)
        file.chmod(mode)

    os.umask(0o022)
    package = f"{python_directory}/condor_io_hook"
    shutil.copytree(
        PROJECT / "condor_io_hook", root / package.lstrip("/"),
        ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile,
    )  # fmt: skip
    put("usr/bin/condor-io-hook", PROGRAM, 0o755)
    # Links, not configuration files: they must go when the package goes. The policy has to
    # load after the site's own files, which /usr/share/condor/config.d does not.
    for link, target in {
        "usr/share/condor/config.d/05-io-hook.conf": "config.d/05-io-hook.conf",
        "etc/condor/config.d/99-io-hook-policy.conf": "config.d/99-io-hook-policy.conf",
        **{
            f"usr/share/condor-io-hook/{file.name}": f"share/{file.name}"
            for file in PROJECT.glob("condor_io_hook/share/io-hook*")
        },
    }.items():
        (root / link).parent.mkdir(parents=True, exist_ok=True)
        (root / link).symlink_to(os.path.relpath(f"{package}/{target}", f"/{Path(link).parent}"))
    for name, text in units.texts("/usr/bin/condor-io-hook").items():
        put(f"usr/lib/systemd/system/{name}", text)
    for wanter, name in ("condor.service", units.MEASURE), ("timers.target", units.TIMER):
        (wants := root / f"usr/lib/systemd/system/{wanter}.wants").mkdir()
        (wants / name).symlink_to(f"../{name}")
    for name in units.GOVERNOR, units.MEASURE, units.TIMER:
        twin = root / package.lstrip("/") / "share" / name
        twin.unlink()
        twin.symlink_to(os.path.relpath(root / "usr/lib/systemd/system" / name, twin.parent))

    parser = build_parser()
    put("usr/share/bash-completion/completions/condor-io-hook", shtab.complete(parser, "bash"))
    about = {
        "project_name": "condor-io-hook",
        "version": __version__,
        "description": parser.description,
    }
    manual = str(Manpage(parser, format="single-commands-section", _data=about))
    put("usr/share/man/man1/condor-io-hook.1.gz", gzip.compress(manual.encode(), mtime=0))
    for file in [PROJECT / "README.rst", *PROJECT.glob("docs/*")]:
        put(f"usr/share/doc/condor-io-hook/{file.relative_to(PROJECT)}", file.read_bytes())


if __name__ == "__main__":
    stage(Path(sys.argv[1]), sys.argv[2])
