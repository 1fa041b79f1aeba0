"""The NFS calls that have not ended, from sysfs. mountstats counts a call only at its end."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from condor_io_hook.common.files import names, read


class Route(NamedTuple):
    """Where calls are going. The kernel tells the ports only of TCP, and while it is connected."""

    address: str
    source_port: str
    port: str
    is_closed: bool


def calls_in_flight(root: str, addresses: Container[str]) -> Counter[Route] | None:
    """Return None before Linux 5.14. Of several routes to a server, one in `addresses` counts."""
    home = f"{root}/sys/kernel/sunrpc/xprt-switches"
    switches = [f"{home}/{name}" for name in names(home)]
    found: Counter[Route] = Counter()
    for switch in switches:
        calls = int(_value(read(f"{switch}/xprt_switch_info", True), "queue_len") or 0)
        if calls:
            routes = [_route(f"{switch}/{n}") for n in names(switch) if n.startswith("xprt-")]
            ours = [route for route in routes if route.address in addresses]
            for route in (ours or routes)[:1]:
                found[route] += calls
    return found if switches else None


def _route(transport: str) -> Route:
    """Up to Linux 5.17, each of these files ends in a NUL."""
    address, info, state = (
        read(f"{transport}/{n}") for n in ("dstaddr", "xprt_info", "xprt_state")
    )
    return Route(
        address=(address or "").strip("\n\0"),
        source_port=_value(info, "src_port"),
        port=_value(info, "dst_port"),
        is_closed=bool(state and "CONNECTED" not in state),
    )


def _value(text: str | None, key: str) -> str:
    match = re.search(rf"^{key}=([0-9]{{1,10}})\b", text or "", re.M)
    return match[1] if match else ""
