"""The manual."""

import docutils.core
import pytest

from tests import PROJECT


@pytest.mark.parametrize("page", [PROJECT / "README.rst", *PROJECT.glob("docs/*.rst")], ids=str)
def test_docs_are_valid_rest(page):
    options = {"halt_level": 2, "syntax_highlight": "none"}
    assert docutils.core.publish_doctree(page.read_text(), settings_overrides=options).children
