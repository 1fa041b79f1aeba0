"""Asking Docker where a container's cgroup is, on the socket that the starter also uses."""

from __future__ import annotations

import http.client
import json
import os
import socket

from condor_io_hook.common.errors import Problem
from condor_io_hook.node.read.containers import container_cgroup

TIMEOUT_S = 20
JOIN_DOCKERS_GROUP = (
    "run usermod -aG docker condor, and restart HTCondor when the node's jobs allow it. That "
    "group has the power of root, as sudo docker has"
)
_START_DOCKER = (
    "start Docker, or set DOCKER_HOST in /etc/sysconfig/condor to the socket of the Docker that "
    "the knob DOCKER uses"
)


class NotFound(Problem):
    """Docker answers, but shows no cgroup. That is usual while a container starts or ends."""


def socket_path() -> str:
    return os.environ.get("DOCKER_HOST", "/var/run/docker.sock").removeprefix("unix://")


def find_container(name: str) -> str:
    """Return the path of its cgroup."""
    path = socket_path()
    connection = http.client.HTTPConnection("docker")
    try:
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.settimeout(TIMEOUT_S)
            connection.sock.connect(path)
            connection.request("GET", f"/containers/{name}/json")
            response = connection.getresponse()
            if response.status == http.client.NOT_FOUND:
                raise NotFound(
                    f"Docker at {path} does not know the jobs' containers", _START_DOCKER
                )
            container = json.load(response)
        if not (pid := int(container["State"]["Pid"])):
            raise NotFound(
                "Docker has not started the jobs' containers",
                "see what holds them up with docker ps -a and journalctl -u docker, or "
                "condor_rm the jobs",
            )
        if not (cgroup := container_cgroup(container["Id"], pid)):
            raise NotFound(
                "Docker's containers are in no cgroup that has their id in its name",
                "run HTCondor outside a container of its own, mount /proc without hidepid, and "
                "give no --cgroup-parent that lies in a job's cgroup",
            )
        return cgroup
    except PermissionError:
        raise Problem(f"{path} is closed to this user", JOIN_DOCKERS_GROUP) from None
    except socket.timeout:
        raise Problem(f"Docker did not answer within {TIMEOUT_S} s") from None
    except OSError as error:
        raise Problem(
            f"Docker is not running at {path} ({error.strerror or error})", _START_DOCKER
        ) from None
    except (http.client.HTTPException, ValueError, LookupError, TypeError):
        raise Problem(f"Docker's answer about {name} is not a container") from None
