"""install and uninstall."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from condor_io_hook.admin.install import units
from condor_io_hook.condor.config import read_config
from tests.trees import cli

PROGRAM = [sys.executable, "-m", "condor_io_hook"]


class TestInstall:
    @pytest.fixture(autouse=True)
    def no_condor_user(self, monkeypatch):
        monkeypatch.setattr("condor_io_hook.common.accounts.as_condor", dict)

    def test_it_adds_our_job_to_the_sites_and_goes_away_again(self, condor_config):
        directory = condor_config("STARTD_CRON_JOBLIST = SITE")
        (directory / "50-site.conf").write_text("A = 1\n")
        assert cli("install")[0] == cli("install")[0] == 0
        knobs = read_config().knobs
        assert knobs["STARTD_CRON_JOBLIST"].split()[:2] == ["SITE", "IOHOOK"]
        command = [
            knobs["STARTD_CRON_IOHOOK_EXECUTABLE"],
            *shlex.split(knobs["STARTD_CRON_IOHOOK_ARGS"].strip('"')),
        ]
        assert b"ExecuteIOPS1" in subprocess.check_output([*command, "--once", "--interval=.1"])
        assert json.loads(cli("uninstall", "--json")[1])["Removed"]
        assert os.listdir(directory) == ["50-site.conf"]

    def test_print_writes_nothing(self, condor_config):
        assert "STARTD_CRON_JOBLIST" in cli("install", "--print")[1]
        assert not os.listdir(condor_config())

    def test_a_package_needs_no_install(self, condor_config):
        target = "/usr/lib/python3/dist-packages/condor_io_hook/config.d/99-io-hook-policy.conf"
        (condor_config() / "99-io-hook-policy.conf").symlink_to(target)
        status, _, errors = cli("install")
        assert (status, "from our package" in errors) == (2, True)

    def test_a_file_of_the_sites_is_never_lost(self, condor_config):
        theirs = condor_config() / "05-io-hook.conf"
        theirs.write_text("MINE = 1\n")
        assert (cli("install")[0], cli("uninstall")[0]) == (2, 0)
        assert theirs.read_text() == "MINE = 1\n"

    def test_uninstall_looks_in_every_directory_that_htcondor_reads(self, condor_config, tmp_path):
        (early := tmp_path / "early").mkdir()
        condor_config(f"LOCAL_CONFIG_DIR = {early}, $(LOCAL_CONFIG_DIR)")
        assert cli("install", "--role", "manager", "--config-dir", early)[0] == 0
        assert cli("uninstall", "--role", "manager")[0] == 0
        assert os.listdir(early) == []


def test_the_measurement_waits_for_the_mounts_that_htcondor_waits_for():
    unit = units.texts("/usr/bin/condor-io-hook")[units.MEASURE]
    after = {name for line in re.findall("^After=(.*)", unit, re.M) for name in line.split()}
    assert after >= {"network-online.target", "remote-fs.target", "autofs.service"}
