"""A node with every defence on and one steady job, and a watch on all that its startd publishes."""

import contextlib
import math
import re
from typing import NamedTuple, Optional

import pytest

from condor_io_hook import Monitor
from condor_io_hook.node.store.state import form_of
from tests.node.vm import wait_for

CONFIG = """
IO_HOOK_ADMIT = true
IO_HOOK_THROTTLE = true
IO_HOOK_EVICT = true
IO_HOOK_EVICT_AFTER = 10
IO_HOOK_DRAIN = true
"""

# One line every two seconds: the clocks, the startd's own ad, and the kernel's own count.
WATCH = """#!/bin/bash
jobs=$(find /sys/fs/cgroup -maxdepth 3 -name htcondor)
read -r address < /var/log/condor/.startd_address
refuses='(IOHookFresh && (ExecuteIOState == "Stalled" || ExecuteIOSum.NewUserRoom < 0.5 ||
    ExecuteIOUntriedJobs >= ExecuteIOStartLimit)) =?= true'
while sleep 2; do
    ad=$(condor_status -direct "$address" -constraint PartitionableSlot -af ExecuteIOUpdateTime \\
        ExecuteIOPS1 ExecuteIOPS15 ExecuteIOState "$refuses" ExecuteIOThrottled ExecuteIOVictim)
    read -r uptime _ < /proc/uptime
    echo $uptime $EPOCHSECONDS $ad / $(< $jobs/io.stat)
done
"""


COARSE_S = 10  # the watch cannot give the average over less


class Look(NamedTuple):
    uptime: float
    operations: int  # of all jobs on the scratch volume, by the kernel
    age_s: Optional[int] = None  # of the ad, which has the rest
    iops: dict = {}  # by window, where it is defined  # noqa: RUF012
    state: str = ""
    refuses: bool = False  # a job of a user who is new to the node
    acts: bool = False  # throttles or evicts


class Patient:
    def __init__(self, node, config=""):
        self.node = node
        node.install(CONFIG + config)
        node.start_governor()
        node.submit("await_file then read 9000 20", extra="job_lease_duration = 86400")
        # The queue calls a job running some seconds before its process is there.
        node.await_processes(every=2)
        node.run("touch /run/go")
        node.await_value("ExecuteIOPS1 > 1")
        self.processes = self._processes()
        self._volume = node.run("stat -c %Hd:%Ld /scratch").strip()
        node.write("/usr/local/bin/watch", WATCH, "755")
        node.background("watch", "/usr/local/bin/watch")
        wait_for(self.looks, 60, "the watch", 1)
        self._beginnings, self._trials = [], []
        self.forget()

    def forget(self):
        with self.beginning_afresh():
            self.node.forget()

    @contextlib.contextmanager
    def beginning_afresh(self):
        """Both averages must begin at one moment. The hook's state tells its first sample's."""

        def beginning():
            if not (state := self.node.call("cat /run/condor/io-hook/state-*").stdout):
                return None
            monitor = form_of(Monitor).decode(state)
            (directory,) = monitor.directories.values()
            _, (*_, weight) = directory.load.averages.series.get("iops", ((), (0,)))
            found = monitor.last.clock + 900 * math.log1p(-weight)
            return weight > 0 and found > earliest and found

        earliest = self._uptime()
        yield
        self._beginnings.append(wait_for(beginning, 90, "averages that have begun afresh"))
        wait_for(lambda: self._uptime() > self._beginnings[-1] + COARSE_S, 60, "its first seconds")

    def kill_without_state(self):
        """The next hook rightly begins its averages afresh, and so must we."""
        self.node.run(f"kill -9 {self.node.hook_pid()}")
        self._beginnings.append(self._uptime() + 2)  # an ad's time is in whole seconds

    def _uptime(self):
        return float(self.node.run("cat /proc/uptime").split()[0])

    def _processes(self):
        return self.node.run("pgrep -x condor_startd; pgrep -u alice -x load")

    def looks(self):
        lines = self.node.run("touch /run/watch.out; cat /run/watch.out").split("\n")[:-1]
        return list(map(self._look, lines))

    def _look(self, line):
        uptime, now, *ad = line.partition(" /")[0].split()
        counts = re.search(rf" {self._volume} r.*? rios=(\d+) wios=(\d+)", line)
        look = Look(float(uptime), int(counts[1]) + int(counts[2]))
        if not ad or ad[0] == "undefined":
            return look
        sampled, one, fifteen, state, refuses, throttled, victim, *_ = ad
        return look._replace(
            age_s=int(now) - int(sampled),
            iops={w: float(v) for w, v in ((1, one), (15, fifteen)) if v != "undefined"},
            state=state,
            refuses=refuses == "true",
            acts=throttled == "true" or victim != "undefined",
        )

    def await_fresh_values(self):
        since = self._uptime()

        def fresh():
            look = self.looks()[-1]
            return look.iops and 0 <= look.age_s < look.uptime - since

        wait_for(fresh, 90, "fresh values", 2)

    @contextlib.contextmanager
    def fault(self, name, states=("Healthy", "Unknown"), may_refuse=False):
        """Whatever is published meanwhile must be undefined, or agree with the kernel."""
        skip = len(self.looks())
        yield
        self.await_fresh_values()
        looks = self.looks()
        during = [look for look in looks[skip:] if look.state]
        # The age of an ad from before a step of the clock does not tell when it was made.
        found = [
            (value, *true_range(looks, self._beginnings, look.uptime - look.age_s, window))
            for look in during
            for window, value in look.iops.items()
            if abs(look.age_s) < 1800
            and not any(-1 <= look.uptime - look.age_s - at < COARSE_S for at in self._beginnings)
        ]
        print(f"{name}: {len(found)} values")
        assert found
        for value, least, most in found:
            nearest = pytest.approx(min(max(value, least), most), rel=0.1, abs=1.5)
            assert value == nearest, f"{name}: {value} is not {least:.1f} to {most:.1f}: {during}"
        assert {look.state for look in during} <= set(states)
        assert not any(look.acts for look in during)
        refusals = [look.uptime for look in during if look.refuses and not may_refuse]
        assert [at for at in refusals if not any(a <= at <= b for a, b in self._trials)] == []
        self.is_unhurt()

    def is_unhurt(self):
        assert self._processes() == self.processes
        assert [job for job in self.node.evicted() if job["Owner"] != "alice"] == []
        assert self.node.limits() == []

    def starts_a_job(self):
        """While it is on trial, the next newcomer rightly has to wait."""
        began = self._uptime()
        done = f"ClusterId == {self.node.submit('sleep 1', user='bob')} && ExitCode == 0"
        history = "condor_history"
        wait_for(lambda: self.node.queue("ProcId", constraint=done, tool=history), 300, "a job", 2)
        ended = self._uptime()

        def room():
            look = self.looks()[-1]
            return look.uptime > ended and look.state and not look.refuses and look.uptime

        self._trials.append((began, wait_for(room, 120, "room for the next job", 2)))


def true_range(looks, beginnings, sampled, window):
    """The watch cannot tell whether a burst between two looks came before the sample or after."""
    before = max(look.uptime for look in looks if look.uptime <= sampled - 1)
    after = min((look.uptime for look in looks if look.uptime >= sampled + 1), default=sampled)
    since = max(beginning for beginning in beginnings if beginning < sampled)
    ends = [end for end in (before, sampled, after) if end > since]
    averages = [true_average(looks, since, end, window) for end in ends]
    return min(averages), max(averages)


def true_average(looks, since, until, window):
    """The definition in the reference, applied to the kernel's count."""
    total = weight = 0.0
    for before, after in zip(looks, looks[1:]):
        rate = (after.operations - before.operations) / (after.uptime - before.uptime)
        seconds = max(0, min(after.uptime, until) - max(before.uptime, since))
        kept = math.exp(-seconds / (60 * window))
        total, weight = total * kept + rate * (1 - kept), weight * kept + 1 - kept
    return total / weight
