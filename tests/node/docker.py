"""Docker on the test node. Its one image borrows the node's /usr, and so can run `load`."""

from tests.node.vm import wait_for

# The node reaches no registry.
WRAPPER = '#!/bin/sh\n[ "$1" = pull ] || exec /usr/bin/docker "$@"\n'
MOUNTS = "-v /usr:/usr:ro -v /scratch/data:/scratch/data:ro -v /run:/run"
START = """
systemctl restart docker; chgrp condor /run/docker.sock
if mkdir /tmp/image; then
    cd /tmp/image; mkdir usr; ln -s usr/bin usr/lib usr/lib64 .; tar -c . | docker import - borrowed
fi
"""
CONFIG = """
DOCKER = /usr/local/bin/docker-offline
DOCKER_PERFORM_TEST = false
DOCKER_EXTRA_ARGUMENTS = {arguments}
"""
DOCKER_UNIVERSE = "universe = docker\ndocker_image = borrowed\ndocker_network_type = none"
CONTAINER_UNIVERSE = (
    "universe = container\ncontainer_image = docker://borrowed\ndocker_network_type = none"
)


def start_docker(node, driver="systemd", arguments=""):
    options = f'"exec-opts": ["native.cgroupdriver={driver}"], "bridge": "none", "iptables": false'
    node.run("mkdir -p /etc/docker")
    node.write("/etc/docker/daemon.json", "{" + options + ', "ip6tables": false}')
    node.write("/usr/local/bin/docker-offline", WRAPPER, "755")
    node.run(START)
    config = CONFIG.format(arguments=f"{MOUNTS} {arguments}")
    node.configure(config, "30-docker.conf", hook=False)
    wait_for(lambda: node.value("HasDocker"), 120, "HasDocker", 3)
