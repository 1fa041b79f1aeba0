"""The root file systems of the test nodes: python -m tests.node.images builds them."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
HOME = Path(os.environ.get("NODE_HOME", "/var/tmp/condor-io-hook-node"))
# By HTCondor's version: the Debian suite, and that of the kernel. Bullseye has Linux 5.10.
SUITES = {"25": ("forky", "forky"), "23.9": ("trixie", "bullseye")}


def digest(*texts):
    return hashlib.sha1("".join(texts).encode()).hexdigest()[:8]


def image(htcondor):
    """Return its directory. One that an earlier script has built is replaced."""
    suite, kernel = SUITES[htcondor]
    home = HOME / f"{suite}-{digest((HERE / 'build-image').read_text(), kernel)}"
    HOME.mkdir(parents=True, exist_ok=True)
    with open(HOME / f"{suite}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "root.img").exists():
            for outdated in HOME.glob(f"{suite}-*"):
                shutil.rmtree(outdated)
            subprocess.run([HERE / "build-image", suite, kernel, home], check=True)
    return home


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        print(*pool.map(image, SUITES))
