import pytest

FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser):
    parser.addoption("--htcondor", choices=("25", "23.9"), default="25", help="which node to boot")


def pytest_collection_modifyitems(items):
    """The longest come first, so that all workers end at about the same time."""

    def minutes(item):
        mark = item.get_closest_marker("takes")
        return mark.args[0] if mark else 0

    items.sort(key=minutes, reverse=True)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and (node := getattr(item, "funcargs", {}).get("node")):
        item.stash[FAILED] = True
        try:
            report.sections.append(("the node", node.last_words()))
        except Exception as error:  # a test may leave its node unable to answer
            report.sections.append(("the node", repr(error)))
