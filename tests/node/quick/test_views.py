"""job, pool, top and the layout, on real daemons and the real collector's ads."""

import json

from tests.node.vm import wait_for

LAYOUT = 'condor_status -print-format "$(condor-io-hook pool --layout)"'


def advertise(node, **ads):
    text = "".join(
        f'MyType = "Machine"\nName = "{name}@far"\nMachine = "far"\n'
        f'MyAddress = "<127.0.0.1:1>"\n{lines}\n\n'
        for name, lines in ads.items()
    )
    node.write("/tmp/ads", text)
    node.run("condor_advertise -multiple UPDATE_STARTD_AD /tmp/ads")
    wait_for(lambda: len(node.slots(constraint='Machine == "far"')) == len(ads), 30, "the ads")


def sampled(now, age_s=0):
    return (
        f"MyCurrentTime = {now}\nExecuteIOUpdateTime = {now - age_s}\nExecuteIOStaleAfter = 60\n"
        'ExecuteIOState = "Busy"\nExecuteIOSource = "cgroup"\nExecuteIOPS1 = 81.0\n'
    )


def test_pool_and_the_layout_on_ads_of_different_ages(node):
    bob = '"AD\\bob@ap"'
    node.unpack()
    now = node.now()
    job = f"{sampled(now - 200)}DynamicSlot = true\nRemoteUser = {bob}\nJobIOPS1 = 16.0"

    def shown(parent):
        advertise(node, slot1=parent, slot1_1=job)
        (line,) = (line for line in node.run(LAYOUT).splitlines() if line.startswith("slot1@far"))
        return line.split()[1:4:2], json.loads(node.call("condor-io-hook pool --json").stdout)

    line, pool = shown(sampled(now))
    assert line == ["Busy", "81"]
    assert [(user["User"], user["IOPS"]) for user in pool["HeaviestUsers"]] == [("AD\\bob@ap", 16)]
    assert [each["Machine"] for each in pool["WorstNodes"]] == ["far"]
    for age_s in 61, -3600:
        line, pool = shown(sampled(now, age_s))
        assert line == ["Stale", "-"]
        assert pool["StaleHooks"] == [{"Machine": "far", "AgeSeconds": age_s}]


def test_top_and_job_tell_an_absent_a_running_and_a_stopped_hook_apart(node):
    node.unpack()
    cluster = node.submit("sleep 1000")
    node.await_running(1)
    wait_for(lambda: node.slots(constraint="JobStart > 0"), 30, "the job's slot")

    def hooks():
        top = json.loads(node.run("condor-io-hook top --json --interval .1"))
        (job,) = json.loads(node.run(f"condor-io-hook job --json {cluster}"))["Jobs"]
        return top["Hook"], job["Hook"]

    assert hooks() == ("Missing", "Missing")
    assert "The hook is absent" in node.run("condor-io-hook top --interval .1")
    node.run("condor-io-hook install && condor_reconfig")
    wait_for(lambda: hooks() == ("Fresh", "Fresh"), 60, "a fresh hook", 3)
    node.run(f"kill -STOP {node.hook_pid()}")
    wait_for(lambda: hooks() == ("Stale", "Stale"), 120, "a stale hook", 10)
    for command in "top --interval .1", f"job {cluster}":
        assert "is stale (its last sample" in " ".join(
            node.run(f"condor-io-hook {command}").split()
        )
