"""pool --disks, on a real collector."""

import json

from tests.node.vm import wait_for


def test_pool_names_the_slow_disks(node):
    node.unpack()
    now = node.now()

    def ad(machine, ms, more="", slot="slot1"):
        return (
            f'MyType = "Machine"\nName = "{slot}@{machine}"\nMachine = "{machine}"\n'
            f'MyAddress = "<127.0.0.1:1>"\nMyCurrentTime = {now}\nExecuteIOUpdateTime = {now}\n'
            'ExecuteIODevices = "sda,sdb"\nExecuteDeviceSlowest = "sdb"\n'
            'ExecuteDeviceModel = "ACME 8TB"\nExecuteDeviceStack = "raid1 on 2 disks"\n'
            f"ExecuteDeviceBestLatency = {ms}\nMadeUp = true\n{more}\n\n"
        ).replace("\n\n\n", "\n\n")

    def advertise(ads):
        node.write("/tmp/ads", "".join(ads))
        node.run("condor_advertise -multiple UPDATE_STARTD_AD /tmp/ads")
        wait_for(lambda: len(node.slots(constraint="MadeUp")) == len(ads), 30, "the ads")
        return node.call("condor-io-hook pool --disks")

    ads = [ad(f"peer{n}", 4 + n / 10) for n in range(5)] + [
        ad("busy", 4.2, "ExecuteIOOverloadedPercent = 40.0"),
        ad("stale", 30.0, f"ExecuteIOUpdateTime = {now - 900}"),
        ad("new", "undefined"),
        ad("text", '"quick"'),
        ad("list", "{1, 2}", "ExecuteDeviceDecline = 1/0"),
        ad("endless", 'real("INF")', 'ExecuteDeviceModel = "a\tb [red]\x1b[2J"'),
    ]
    assert advertise(ads).returncode == 0

    ads += [ad("slow", 8.4, slot=f"slot{n}") for n in range(1, 13)]
    ads += [ad("slow", 8.4, "DynamicSlot = true", "slot1_1")]
    ads += [ad("alone", 0.1, 'ExecuteDeviceModel = "Rare"\nExecuteDeviceDecline = 3.0')]
    done = advertise(ads)
    print(text := done.stdout.decode())
    assert (done.returncode, done.stderr) == (1, b"")
    assert "  slow sdb: 8.4 ms, 2.0 times its peers; ACME 8TB (raid1 on 2 disks)\n" in text
    assert "  busy sda,sdb: 40% of the time" in text
    assert "Too few peers" in text
    assert "\x1b" not in text

    done = node.call("condor-io-hook pool --disks --json")
    pool = json.loads(done.stdout)
    assert (done.returncode, pool["Disks"], pool["Groups"][0]["UsualLatency"]) == (1, 13, 4.2)
    assert {
        key: [disk["Machine"] for disk in pool[key]]
        for key in ("SlowDisks", "UnknownDisks", "StaleDisks")
    } == {
        "SlowDisks": ["alone", "slow"],
        "UnknownDisks": ["endless", "list", "new", "text"],
        "StaleDisks": ["stale"],
    }
