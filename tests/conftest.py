pytest_plugins = ["tests.support.servers"]


def pytest_collection_modifyitems(items):
    """The fault runs are long and mostly wait. Started first, they do so while others compute."""
    items.sort(key=lambda item: "test_fault_run" not in item.nodeid)
