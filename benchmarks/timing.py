"""What the benchmarks share: one thread, and a dense matrix product as the unit of time."""

import time
from collections.abc import Callable

import numpy as np
import scipy.linalg  # noqa: F401  (loads scipy's own BLAS, so that the limit reaches it)
from threadpoolctl import threadpool_limits

threadpool_limits(1)


def seconds(work: Callable[[], object], repeats: int = 7) -> float:
    """The median processor time."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times))


def matrix_product_seconds() -> float:
    left, right = np.random.default_rng(0).standard_normal((2, 1000, 1000))
    return seconds(lambda: left @ right, 15)
