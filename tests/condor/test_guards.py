"""What root takes from the startd, and as whom it asks. See tests/remove_guards.py."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path

import pytest

from condor_io_hook.admin.install import command as install
from condor_io_hook.common import accounts
from condor_io_hook.common.errors import Problem
from condor_io_hook.condor import config, startd_process
from condor_io_hook.condor.knobs import Settings
from condor_io_hook.condor.startd import ask_knobs, ask_startd
from condor_io_hook.node.read.claims import read_slots
from tests.loads import slot
from tests.waiting import without_hanging

pytestmark = pytest.mark.guard


class TestDroppingRoot:
    @pytest.fixture
    def identities(self, startd, monkeypatch):
        """We pass for root. Each child runs as ourselves, and what it should be is noted."""
        condor = pwd.struct_passwd(("condor", "", os.geteuid() or 77, 78, "", "/", ""))
        monkeypatch.setattr(accounts, "_condor", lambda: condor)
        monkeypatch.setattr(os, "geteuid", lambda: 0)
        seen, start = [], subprocess.Popen

        def note(command, user=None, group=None, extra_groups=None, **more):
            seen.append((user, group, extra_groups) == (condor.pw_uid, 78, []))
            return start(command, **more)

        monkeypatch.setattr(subprocess, "Popen", note)
        return seen

    def test_to_ask_the_startd_and_to_evaluate_what_jobs_say(self, startd, identities):
        startd.run_jobs({slot(1): ({}, {"Urgent": True})})
        assert read_slots(startd.config(), Settings(exempt="Urgent"))[0][slot(1)].exempt
        ask_knobs(startd.config(), "IO_HOOK_")
        assert identities == [True] * 3

    def test_to_try_the_hook_before_it_is_installed(self, identities):
        install._check_condor_can_run_us()
        assert identities == [True]


def test_a_helper_imports_nothing_from_the_current_directory(condor_config, tmp_path, monkeypatch):
    (tmp_path / "psutil.py").write_text("raise SystemExit('planted')")
    monkeypatch.chdir(tmp_path)
    assert config.read_config().configured


class TestTheStartdsAddress:
    def refused(self, startd):
        def ask():
            with pytest.raises(Problem) as caught:
                ask_startd(startd.config(), ["Name"])
            return str(caught.value)

        why = without_hanging(ask)
        assert startd.questions() == []
        return why

    def test_is_not_read_through_a_link(self, startd):
        (startd.home / "address").rename(startd.home / "secret")
        (startd.home / "address").symlink_to("secret")
        assert "is a link" in self.refused(startd)

    def test_nor_from_a_pipe(self, startd):
        (startd.home / "address").unlink()
        os.mkfifo(startd.home / "address")
        assert "no plain file" in self.refused(startd)

    def test_nor_from_a_strangers_file(self, startd, give_away):
        give_away(startd.home / "address")
        assert "someone else" in self.refused(startd)

    @pytest.mark.parametrize("text", ["-help", "<a b>", "<xml>secret"])
    def test_and_is_only_ever_an_address(self, startd, text):
        (startd.home / "address").write_text(text + "\n")
        assert "no startd" in self.refused(startd)


class TestFindingTheStartd:
    @pytest.fixture
    def spawn(self, tmp_path):
        """Start a shell of each name, one inside the other; return the startd that is found."""
        processes, name = [], f"T{os.getpid()}"

        def start(*names):
            command = f"{tmp_path}/condor_startd -c 'echo $$; read line' -local-name {name}"
            for outer in "condor_startd", *names:
                shutil.copy("/bin/sh", tmp_path / outer)
            for outer in names:
                (tmp_path / "script").write_text(command + "; true")
                command = f"{tmp_path}/{outer} {tmp_path}/script"
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            processes.append(subprocess.Popen(["sh", "-c", command], **pipes))
            pid = int(processes[-1].stdout.readline())
            return pid, lambda: startd_process.find_startd("", name)[0]

        yield start
        for process in processes:
            process.communicate()

    def test_the_nodes_own(self, spawn):
        pid, find = spawn("condor_master")
        assert find() == pid

    def test_not_a_pilots(self, spawn):
        assert spawn("condor_starter")[1]() is None

    def test_nor_another_users(self, spawn, monkeypatch):
        monkeypatch.setattr(startd_process, "daemon_uids", lambda: {4242})
        assert spawn()[1]() is None

    @pytest.mark.parametrize(
        ("module", "file", "text"),
        [
            ("condor.job_cgroups", "cgroup", "0::/htcondor/_e_slot1_1@n.slice/inner\n"),
            ("condor.startd_process", "status", "NSpid:\t9\t8\t7\t6\t5\t1\n"),
        ],
        ids=["left its starter but not its cgroup", "in a container"],
    )
    def test_nor_one_that_has(self, spawn, monkeypatch, module, file, text):
        pid, find = spawn()

        def read(path):
            return text if path == f"/proc/{pid}/{file}" else Path(path).read_text()

        monkeypatch.setattr(f"condor_io_hook.{module}.read", read)
        assert find() is None


@pytest.mark.parametrize("cluster", [7, 8], ids=["from another schedd", "from the same"])
@pytest.mark.parametrize("forged", ["ap#7.0#1", 5, None])
@pytest.mark.parametrize("order", [1, -1])
def test_a_job_with_anothers_global_id_keeps_its_owner(startd, cluster, forged, order):
    bobs = {"User": "bob@ap", "Owner": "bob", "ClusterId": 7, "GlobalJobId": "ap#7.0#1"}
    alices = {"Owner": "alice", "ClusterId": cluster, "GlobalJobId": forged}
    startd.run_jobs(dict([(slot(1), ({}, bobs)), (slot(2), ({}, alices))][::order]))
    claims, _ = read_slots(startd.config(), Settings(exempt='Owner == "bob"'))
    found = [(claims[slot(n)].user, claims[slot(n)].exempt) for n in (1, 2)]
    assert found == [("bob@ap", True), ("alice@ap", False)]
