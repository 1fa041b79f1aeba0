"""The .deb, as packaging/build makes it."""

import os
import subprocess
import sys

from tests.node.node import PROJECT

LEFT = "find /etc /usr -iname '*condor?io*' -o -iname '*io-hook*'"


def build_deb(release, directory, source=PROJECT):
    environment = {**os.environ, "PYTHON": sys.executable, "RELEASE": release}
    subprocess.run([source / "packaging/build", "deb", directory], env=environment, check=True)
    return next(directory.glob(f"*-{release}_all.deb"))
