"""The packages, as packaging/build makes them."""

import os
import subprocess
import sys

from tests.node.node import PROJECT

LEFT = "find /etc /usr -iname '*condor?io*' -o -iname '*io-hook*'"
STORED = "find /var /run /dev/shm /srv -iname '*io-hook*' -o -name '*.rec'"


def build(kind, release, directory, source=PROJECT):
    environment = {**os.environ, "PYTHON": sys.executable, "RELEASE": release}
    subprocess.run([source / "packaging/build", kind, directory], env=environment, check=True)


def build_deb(release, directory, source=PROJECT):
    build("deb", release, directory, source)
    return next(directory.glob(f"*-{release}_all.deb"))


def add_python(node, version, libraries, site, work):
    """Put that Python into /opt/python, and the libraries into `site`. A node reaches no index."""
    python = work / "python"
    create = "micromamba", "create", "-qy", "-c", "conda-forge", "-p", python
    # Another test's hard link to a file of the cache would change it under tar.
    subprocess.run([*create, "--always-copy", f"python={version}"], check=True)
    pip = sys.executable, "-m", "pip", "--python", python / "bin/python"
    subprocess.run(
        [*pip, "install", "-q", "--no-compile", "-t", work / "site", *libraries], check=True
    )
    for source, target in (python, "/opt/python"), (work / "site", site):
        files = subprocess.check_output(["tar", "-c", "-C", source, "."])
        node.run(f"mkdir -p {target}; tar -x -C {target}", files)
