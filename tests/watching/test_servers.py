"""The verdict over a range of modelled NFS servers."""

import pytest

from condor_io_hook.node.publish.shared_sentences import path_reason
from tests.servers import Server

DISTANCES = [0.1, 1, 10, 80, 300]
# The kind, its size, and how long the server works on one: from memory, from flash, from disks.
CALLS = [
    ("lookups", 0, 0.05), ("lookups", 0, 0.5), ("changes", 0, 1), ("changes", 0, 12),
    ("reads", 4096, 0.1), ("reads", 4096, 8), ("reads", 1 << 20, 15),
    ("writes", 4096, 0.3), ("writes", 1 << 20, 20),
]  # fmt: skip


@pytest.mark.parametrize("distance_ms", DISTANCES)
@pytest.mark.parametrize(("kind", "size", "service_ms"), CALLS)
def test_a_server_that_keeps_up_is_never_overloaded(distance_ms, kind, size, service_ms):
    for callers in [48], [0.1, 1, 48, 4, 0, 64]:
        server = Server(distance_ms, at_once=64)
        states = [s for count in callers for s in server.run(120, count, service_ms, kind, size)]
        assert set(states) <= {"Healthy", "Busy"}


@pytest.mark.parametrize("distance_ms", DISTANCES[:4])
@pytest.mark.parametrize(("kind", "size", "service_ms"), CALLS)
@pytest.mark.parametrize("ours", [1, 16])
def test_a_swamped_server_is_found_within_two_minutes(distance_ms, kind, size, service_ms, ours):
    """Other clients make each call take six times as long, and at least 100 ms."""
    server = Server(distance_ms)
    server.run(120, 0.5, service_ms, kind, size)
    slow_ms = max(100, 6 * (distance_ms + service_ms))
    others = slow_ms * server.at_once / service_ms - ours
    states = server.run(1800, ours, service_ms, kind, size, others)
    assert set(states[11:]) == {"Overloaded"}
    assert ("likely elsewhere" in server.ad["SharedIOReason"]) == (ours == 1)
    assert server.run(120, 0.5, service_ms, kind, size)[-1] == "Healthy"


def test_a_storm_of_stat_is_found_on_a_server_that_was_never_seen_at_rest():
    server = Server()
    assert server.run(120, 100, 0.5, "lookups", 0)[-1] == "Overloaded"
    assert "100% of them for metadata" in server.ad["SharedIOReason"]


@pytest.mark.parametrize("part", [0.02, 0.05, 0.1])
@pytest.mark.parametrize(("callers", "service_ms"), [(12, 10), (40, 4)])
@pytest.mark.parametrize("moments", [1, 30])
def test_a_moment_of_a_flood_is_not_taken_for_the_servers_best(part, callers, service_ms, moments):
    """A sample catches only its beginning or its end, and the mean queue is then about 1."""
    server = Server(at_once=1)
    for _ in range(2):
        server.run(10 * moments, callers, service_ms, "writes", part=part)
        assert server.run(120, callers, service_ms, "writes")[-1] == "Overloaded"


def test_reads_that_miss_the_servers_cache_are_no_overload():
    server = Server(at_once=24)
    server.run(300, 1, 0.1)
    assert "Overloaded" not in server.run(300, 16, 10) + server.run(300, 1, 10)


def test_long_commits_are_no_overload():
    server = Server()
    server.run(120, 1, 1, "slow_calls", 0)
    assert "Overloaded" not in server.run(300, 6, 3000, "slow_calls", 0)


@pytest.mark.parametrize(
    ("callers", "kind", "size", "trip_ms", "said"),
    [
        (500, "writes", 1 << 16, 11, "overloads its own link"),
        (500, "writes", 1 << 19, 700, "the server takes 700 ms"),  # 56 MiB are on their way
        (500, "writes", 4096, 400, "the server takes 400 ms"),
        (40, "reads", 1 << 19, 700, "the server takes 700 ms"),
        (40, "writes", 1 << 19, 700, "than it or the link to it can take"),  # 4.5 MiB are
        (15, "writes", 1 << 20, 400, "than it or the link to it can take"),
    ],
)
def test_a_queue_in_the_client_is_told_from_a_slow_server(callers, kind, size, trip_ms, said):
    server = Server(distance_ms=0, at_once=1000)
    assert server.run(120, callers, trip_ms, kind, size, queued_ms=2416)[-1] == "Overloaded"
    assert said in server.ad["SharedIOReason"]


def test_a_stall_needs_calls_that_wait():
    server = Server()
    server.run(60, 0.2, 1)
    assert set(server.hang(600, in_flight=0)) == {"Healthy"}
    assert server.hang(50) == ["Healthy"] * 3 + ["Stalled"] * 2
    assert server.ad["SharedIOReason"] == "/data is on fs1, which has answered no call for 40 s."


@pytest.mark.parametrize("silent_s", [0, 10, 60])
def test_calls_that_waited_for_a_servers_return_are_no_queue_of_this_node(silent_s):
    server = Server(at_once=16)
    server.run(60, 12, 10)
    server.hang(silent_s, in_flight=12)
    server.run(10, 72, 10, queued_ms=50_000, others=-60)
    server.run(60, 12, 10)
    reasons = [path_reason(report.shared.paths[0]) for report in server.reports]
    assert [reason for reason in reasons if "own link" in reason] == []


@pytest.mark.parametrize("silent_s", [20, 60, 600])
@pytest.mark.parametrize("late_samples", [0, 1, 2, 3, 4])
def test_a_server_that_answers_again_is_not_overloaded(silent_s, late_samples):
    """The calls that have waited end in two groups, as their retransmissions fall due."""
    server = Server(at_once=16)
    server.run(60, 12, 10)
    server.hang(silent_s, in_flight=12)
    states = []
    for step in range(12):
        if step in (0, late_samples):
            waited = 6, 6 * 4096, 6000 * silent_s, 60, 6000 * silent_s
            server.counts["reads"] = tuple(map(sum, zip(server.counts["reads"], waited)))
        states += server.run(10, 12, 12)
    assert set(states) == {"Busy"}
