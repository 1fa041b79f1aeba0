"""Stand-ins for condor_status and condor_config_val that print what a test has left for them."""

import json
import os

from condor_io_hook.condor.config import Config


class FakeStartd:
    def __init__(self, home):
        self.home = home
        home.mkdir(exist_ok=True)
        (home / "address").write_text("<127.0.0.1:1>\n$CondorVersion: 25 $\n")
        for tool in "condor_status", "condor_config_val":
            script = f'echo "$@" >> {home}/asked; cat {home}/{tool}.out; cat {home}/errors >&2'
            (home / tool).write_text(f"#!/bin/sh\n{script}; exit $(cat {home}/status)\n")
            (home / tool).chmod(0o755)
            (home / f"{tool}.out").touch()
        (home / "asked").touch()
        self.fail("", 0)

    def config(self, **knobs):
        paths = {"BIN": str(self.home), "STARTD_ADDRESS_FILE": f"{self.home}/address"}
        return Config({**paths, **knobs}, True, "", None, os.getpid(), [])

    def fail(self, errors, status=1):
        (self.home / "errors").write_text(errors)
        (self.home / "status").write_text(str(status))

    def tell_knobs(self, text):
        (self.home / "condor_config_val.out").write_text(text)

    def run_jobs(self, jobs):
        """`jobs` has for each slot's name what its slot ad and its job ad have beyond the least."""
        ads = []
        for number, (name, (slot, job)) in enumerate(jobs.items(), 7):
            job = {"User": "alice@ap", "ClusterId": number, "ProcId": 0, "GlobalJobId": name, **job}
            its = {"JobId": f"{job['ClusterId']}.0", "RemoteUser": job["User"]}
            its["GlobalJobId"] = job["GlobalJobId"]
            ads.append({"MyType": "Machine", "Name": name, "JobStart": 1, **its, **slot})
            ads.append({"MyType": "Slot.Claim", **job})
        (self.home / "condor_status.out").write_text(json.dumps(ads))

    def questions(self):
        return (self.home / "asked").read_text().splitlines()
