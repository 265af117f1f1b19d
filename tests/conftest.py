import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def _one_blas_thread():
    """Test files run side by side, one to a core."""
    import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that the limit reaches it)

    with threadpool_limits(1):
        yield


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run the long end-to-end tests too")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    # The slow files first, so that no core waits for the other at the end.
    items.sort(
        key=lambda item: (item.path.name != "test_installation.py", item.path.parent.name != "workflow")
    )
