import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def _one_blas_thread():
    """Test files run side by side, one to a core."""
    import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that the limit reaches it)

    with threadpool_limits(1):
        yield
