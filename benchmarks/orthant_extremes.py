"""The smallest boxes beside scipy's call, and the memory that the largest take.

python benchmarks/orthant_extremes.py
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import stats
from timing import seconds

import gpexp
from gpexp.orthant import problems


def small(size: int, rho: float) -> None:
    cov, upper = rho + (1 - rho) * np.eye(size), np.linspace(0.3, -0.5, size)
    gpexp.box_probability(cov, -np.inf, upper)
    ours = seconds(lambda: [gpexp.box_probability(cov, -np.inf, upper) for _ in range(50)])
    theirs = seconds(lambda: [stats.multivariate_normal.logcdf(upper, cov=cov) for _ in range(50)])
    print(f"N = {size}, ρ = {rho}: {ours / theirs:.2f} of scipy's time")


def large(name: str, size: int) -> str:
    cov, start = problems.covariance(name, size), time.process_time()
    estimate = gpexp.orthant_probability(cov, seed=0)
    spent, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    error = estimate.log_probability - problems.log_probabilities(name, size)[-1]
    accuracy = f"error {error:.1e} ± {estimate.standard_error:.1e}"
    return f"{name}, N = {size}: {peak / 1e9:.2f} GB, {spent:.0f} s, {accuracy}"


if __name__ == "__main__":
    for size, rho in [(1, 0), (2, 0.5), (2, 0.999), (3, 0.5), (3, 0.999)]:
        small(size, rho)
    for name in ("random_walk", "equicorrelated", "markov_probit"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
            print(fresh_process.submit(large, name, 5000).result(), flush=True)
