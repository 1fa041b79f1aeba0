"""The README and the manual, typed into a real node exactly as they are written."""

import io
import subprocess
import sys
import tarfile

import docutils.core
import docutils.nodes
import pytest

from tests.node.node import PROJECT, RELEASE_1_3_0, copy_project, export_project
from tests.node.vm import wait_for

# In an order in which each page finds what it needs.
PAGES = "using install defences access-point monitoring reference development figures changelog"
PAGES_OF_1_3_0 = (
    "example glossary users rollout reference measuring diagnosing policy learning shared governor "
    "monitoring figures python development disks install"
)
FOR_DEVELOPERS = ("tests/", "packaging/")  # .ci/run has these
RESTART_SCHEDD = "condor_restart -fast -schedd"
INLINE = ("condor-io-hook ", "journalctl ", "condor_reconfig", RESTART_SCHEDD)
GOVERNOR = "pgrep -f '[i]o.hook govern'"
LIBRARIES = (
    "setuptools wheel htcondor psutil python-dateutil pyudev rich matplotlib prometheus_client"
)


def examples(page):
    """Yield ("shell", a command) and ("ini", a piece of configuration), in the page's order."""
    tree = docutils.core.publish_doctree(
        page.read_text(), settings_overrides={"syntax_highlight": "none"}
    )
    for element in tree.findall(docutils.nodes.TextElement):
        text = element.astext()
        if isinstance(element, docutils.nodes.literal):
            if (command := " ".join(text.split())).startswith(INLINE):
                yield "shell", command
        elif isinstance(element, docutils.nodes.literal_block):
            if "ini" in element["classes"]:
                yield "ini", text
            elif not {"text", "python"} & set(element["classes"]):
                yield from (("shell", line) for line in text.splitlines())


def give_a_clone_and_wheels(node, work):
    """The node reaches no index, so pip finds the libraries in a directory."""
    python = node.run("python3 -V").split()[1]
    platforms = [f"--platform=manylinux_2_{n}_x86_64" for n in range(17, 37)]
    download = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", *platforms]
    download += ["--python-version", python, "-d", work / "wheels", *LIBRARIES.split()]
    subprocess.run(download, check=True)
    copy_project(work / "clone")
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        tar.add(work, ".")
    node.run("mkdir /root/work; tar -x --no-same-owner -C /root/work", archive.getvalue(), 600)
    node.write(
        "/etc/pip.conf", "[global]\nno-index = yes\nfind-links = /root/work/wheels\ncompile = no\n"
    )


def type_in(node, project, names, work):
    """Follow a project's manual with our code. Return what each command has printed."""
    pages = [project / "README.rst", *(project / f"docs/{name}.rst" for name in names.split())]
    assert set(pages[1:]) == set(project.glob("docs/*.rst"))
    give_a_clone_and_wheels(node, work)
    node.run("mkdir -p /var/lib/prometheus/node-exporter")  # as node_exporter's package does
    node.add_load()
    node.submit("read 9000 30", extra="+UsingLotsOfDiskIOPS = True\n+MaxOwnJobsPerMachine = 3")
    node.await_running(1)
    processes = "pgrep -x condor_startd; pgrep -o -u alice -x load"
    wait_for(lambda: node.call(processes).returncode == 0, 60, "the job's process")
    startd_and_job, printed, complaints = node.run(processes), {}, []

    steps = [example for page in pages for example in examples(page)]
    steps.sort(key=lambda example: "uninstall" in example[1])
    for number, (kind, text) in enumerate(steps):
        if text.startswith(FOR_DEVELOPERS):
            continue
        if kind == "ini":
            node.configure(text, f"70-example-{number}.conf")
            if "IO_HOOK_LEARN" in text:
                wait_for(lambda: "made no pass" not in str(node.doctor()), 120, "the learner", 5)
            found = [n for n in node.doctor()[1] if not n.startswith(("governor", "disk:"))]
            complaints += [
                (text, each) for each in (node.value("ExecuteIOProblem"), *found) if each
            ]
        elif text == RESTART_SCHEDD:
            node.run(text)
            restarted = "grep -c 'STARTING UP' /var/log/condor/SchedLog"
            wait_for(lambda c=restarted: int(node.run(c)) > 1 and node.running(), 120, text, 3)
        elif text == "condor-io-hook measure":  # a virtual machine has a disk for it
            assert node.call(text).stdout.startswith(b"vdb was not measured: it cannot be read")
        elif text.startswith("systemctl"):  # and a systemd
            node.run(text.replace(" --now", ""))
            if "--now condor-io-governor" in text and node.call(GOVERNOR).returncode:
                node.start_governor()
                wait_for(
                    lambda: not node.call("ls /run/condor-io-hook/*.status").returncode, 60, text
                )
        elif "condor_reconfig" in text and "uninstall" not in text:
            node.renew_hook(f"cd /root/work/clone; {text}")
        else:
            if "uninstall" in text:  # which stops the service
                node.stop_background("governor")
            printed[text] = node.run(f"cd /root/work/clone; {text}", timeout=900)
        print(f"$ {text}\n{printed.get(text, '')[:1500]}")
    assert complaints == []

    # The examples are still in the configuration, and must do no harm without us.
    wait_for(lambda: not node.hook_pid(), 60, "removal")
    node.submit("sleep 9000", user="bob", extra="rank = -(ExecuteIOLoad5 ?: 1)")
    node.await_running(2)
    assert (node.run(processes), node.limits()) == (startd_and_job, [])
    return printed


def check_output(node, printed):
    def output(start):
        return next(text for command, text in printed.items() if command.startswith(start))

    assert "vdb" in output("condor_status -constraint 'DynamicSlot =!= true' -af Name")
    assert output("condor-io-hook replay").count("ExecuteIOPS1 = ") == 5
    assert "alice@" in node.run("cat /root/work/clone/node.html")
    metrics = node.run("cat /var/lib/prometheus/node-exporter/condor-io.prom")
    assert "condor_io_hook_up 1" in metrics
    assert 'condor_io_device_latency_seconds{directory="/scratch/execute",window="1m"}' in metrics


@pytest.mark.takes(8)
def test_every_command_and_setting(node, tmp_path):
    printed = type_in(node, PROJECT, PAGES, tmp_path)
    check_output(node, printed)
    assert "Job 1.0 of alice@localhost: running" in printed["condor-io-hook job 1.0"]


@pytest.mark.not_in_ci("it takes as long as the test above, whose examples are mostly the same")
def test_those_of_the_last_release(node, tmp_path):
    released = export_project(RELEASE_1_3_0, tmp_path / "released")
    check_output(node, type_in(node, released, PAGES_OF_1_3_0, tmp_path / "work"))
