"""The smallest boxes beside scipy's call, what threads and gradients cost, and the largest boxes' memory.

python benchmarks/orthant_extremes.py
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from dense_matrices import FAMILIES, covariance
from scipy import stats
from timing import seconds

import gpexp


def small(size: int, rho: float) -> None:
    cov, upper = rho + (1 - rho) * np.eye(size), np.linspace(0.3, -0.5, size)
    gpexp.box_probability(cov, -np.inf, upper)
    ours = seconds(lambda: [gpexp.box_probability(cov, -np.inf, upper) for _ in range(50)])
    theirs = seconds(lambda: [stats.multivariate_normal.logcdf(upper, cov=cov) for _ in range(50)])
    print(f"N = {size}, ρ = {rho}: {ours / theirs:.2f} of scipy's time")


def threads(family: str, size: int) -> None:
    """In wall time, so the machine must be idle."""
    cov, walls = covariance(family, size), {1: [], 2: []}
    for workers in (1, 2, 1, 2):
        start = time.perf_counter()
        gpexp.orthant_probability(cov, seed=0, workers=workers)
        walls[workers].append(time.perf_counter() - start)
    print(f"{family}, N = {size}: two threads are {min(walls[1]) / min(walls[2]):.2f} times as fast as one")


def gradient(family: str, size: int) -> None:
    cov = covariance(family, size)
    without, both = (
        seconds(lambda asked=asked: gpexp.orthant_probability(cov, seed=0, gradient=asked), 3)
        for asked in (False, True)
    )
    print(f"{family}, N = {size}: with the gradient a call takes {both / without:.2f} times as long")


def large(family: str, size: int) -> str:
    cov, start = covariance(family, size), time.process_time()
    estimate = gpexp.orthant_probability(cov, seed=0)
    spent, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"{family}, N = {size}: {peak / 1e9:.2f} GB, {spent:.0f} s, error {estimate.standard_error:.1e}"


if __name__ == "__main__":
    for size, rho in [(1, 0), (2, 0.5), (2, 0.999), (3, 0.5), (3, 0.999)]:
        small(size, rho)
    for family in FAMILIES:
        threads(family, 1000)
    for size in (10, 30, 100, 400):
        gradient("matern", size)
    for family in ("matern", "fractional"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
            print(fresh_process.submit(large, family, 5000).result(), flush=True)
