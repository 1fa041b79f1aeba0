"""What pip builds."""

import subprocess
import sys
import zipfile

from tests.node.node import copy_project


def test_no_module_of_an_older_release_comes_along_from_an_earlier_build(tmp_path):
    clone = copy_project(tmp_path / "clone")
    (old := clone / "build/lib/condor_io_hook/released_names.py").parent.mkdir(parents=True)
    old.touch()
    pip = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "-w", tmp_path, clone], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        modules = {name for name in wheel.namelist() if name.endswith(".py")}
    assert modules == {str(p.relative_to(clone)) for p in clone.glob("condor_io_hook/**/*.py")}
