"""The manual."""

import re

import docutils.core
import docutils.nodes
import pytest

from condor_io_hook import Monitor, StateFile
from tests import PROJECT


@pytest.mark.parametrize("page", [PROJECT / "README.rst", *PROJECT.glob("docs/*.rst")], ids=str)
def test_docs_are_valid_rest(page):
    options = {"halt_level": 2, "syntax_highlight": "none"}
    assert docutils.core.publish_doctree(page.read_text(), settings_overrides=options).children


def test_the_python_example_runs(capsys):
    page = (PROJECT / "docs/reference.rst").read_text()
    tree = docutils.core.publish_doctree(page, settings_overrides={"syntax_highlight": "none"})
    blocks = tree.findall(docutils.nodes.literal_block)
    exec(next(block for block in blocks if "python" in block["classes"]).astext())
    state, _, ad = capsys.readouterr().out.partition("\n")
    assert f'ExecuteIOState = "{state}"' in ad


def test_a_state_file_has_what_the_python_page_shows(tmp_path):
    state, nowhere = StateFile(str(tmp_path), "a"), StateFile("/proc/nowhere", "a")
    for file in state, nowhere:
        file.save(Monitor(pace_s=7))
    assert (state.problem, state.load().pace_s) == ("", 7)
    assert ("cannot write" in nowhere.problem, nowhere.load()) == (True, Monitor())


def test_every_file_that_the_development_page_names_exists():
    named = re.findall(r"``(\w+/[\w/]*(?:\.py)?)``", (PROJECT / "docs/development.rst").read_text())
    roots = PROJECT, PROJECT / "condor_io_hook"
    assert [name for name in named if not any((root / name).exists() for root in roots)] == []


@pytest.mark.parametrize("page", [PROJECT / "README.rst", *PROJECT.glob("docs/*.rst")], ids=str)
def test_every_link_leads_to_a_page_and_its_section(page):
    for name, section in re.findall(r"<([\w/.-]+\.rst)#?([\w-]*)>`_", page.read_text()):
        titles = re.findall(r"^(.+)\n[-=~]{3,}$", (page.parent / name).read_text(), re.M)
        assert section in ["", *map(docutils.nodes.make_id, titles)]
