"""Markov chains: time in dense 1000×1000 products, the reported bound, and the real error where it is known.

python benchmarks/chains.py [--long 100000]

Dense matrices of 1000 variables are shuffled and go through `box_probability`, checks and all. Long
chains are shuffled too, and are found in their sparse precision. It takes about two minutes.
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular
from scipy.special import log_ndtr
from timing import matrix_product_seconds, seconds

import gpexp
from gpexp.covariance.chain import chain_of_correlation

INF = math.inf


class Case(NamedTuple):
    name: str
    steps: sparse.csr_array  # turns the variables into independent standard normals
    lower: np.ndarray | float
    upper: np.ndarray | float
    exact: float = math.nan
    complement: bool = False


def steps_of(slope: float | np.ndarray, variances: np.ndarray) -> sparse.csr_array:
    ones = np.ones(len(variances))
    differences = sparse.diags_array([ones, -slope * ones[1:]], offsets=[0, -1])
    return sparse.csr_array(sparse.diags_array(variances**-0.5) @ differences)


def spitzer(drift: float, size: int) -> float:
    if size > 2000:  # the identity takes time N²
        return math.nan
    logs, positive = np.zeros(size + 1), log_ndtr(drift * np.sqrt(np.arange(1, size + 1)))
    for n in range(1, size + 1):
        logs[n] = np.logaddexp.reduce(positive[:n] + logs[:n][::-1]) - math.log(n)
    return logs[-1]


def cases(size: int, rng: np.random.Generator) -> Iterator[Case]:
    i, reach = np.arange(1.0, size + 1), math.sqrt(size)
    walk, remaining = steps_of(1, np.ones(size)), (size + 1 - i) / (size + 2 - i)

    def autoregression(rho: float) -> sparse.csr_array:
        return steps_of(rho, np.r_[1, np.full(size - 1, 1 - rho * rho)])

    yield Case("walk, positive", walk, 0, INF, math.fsum(np.log1p(-0.5 / i)))
    yield Case("walk, drift −0.3", walk, 0.3 * i, INF, spitzer(-0.3, size))
    yield Case("walk, drift −30", walk, 30 * i, INF, spitzer(-30, size))
    yield Case("walk, within ±√N", walk, -reach, reach)
    yield Case("walk, leaves ±5√N", walk, -5 * reach, 5 * reach, complement=True)
    yield Case("walk, within ±3 sd", walk, -3 * np.sqrt(i), 3 * np.sqrt(i))
    yield Case("walk, must end at 30 sd", walk, np.where(i < size, 0, 30 * reach), INF)
    yield Case("bridge, positive", steps_of(remaining[1:], remaining), 0, INF, -math.log(size + 1))
    uneven = 10 ** rng.uniform(-5, 0, size)
    yield Case("steps over 5 decades", steps_of(1, uneven), -1, 2 * math.sqrt(uneven.sum()))
    yield Case(
        "walk, ragged limits", walk, -reach * rng.uniform(0.2, 2, size), reach * rng.uniform(0.2, 2, size)
    )
    yield Case("AR(1) −0.7, positive", autoregression(-0.7), 0, INF)
    yield Case("AR(1) 0.1, within ±1", autoregression(0.1), -1, 1)
    yield Case("AR(1) 0.999, within ±2", autoregression(0.999), -2, 2)
    yield Case("AR(1) 0.99, leaves ±7", autoregression(0.99), -7, 7, complement=True)
    jumps = 5 * rng.normal(size=size)
    yield Case(
        "AR(1) 0.9, limits that jump", autoregression(0.9), jumps, jumps + 10 ** rng.uniform(-6, 1, size)
    )


def dense(
    case: Case, order: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> Callable[[], gpexp.Estimate]:
    root = spsolve_triangular(case.steps, np.eye(len(order)))[order]
    cov = root @ root.T
    return lambda: gpexp.box_probability(cov, lower, upper, complement=case.complement)


def long(case: Case, order: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Callable[[], gpexp.Estimate]:
    precision = (case.steps.T @ case.steps).tocsr()[order][:, order]
    return lambda: gpexp.box_probability(gpexp.Precision(precision), lower, upper, complement=case.complement)


def table(size: int, form: Callable[..., Callable[[], gpexp.Estimate]]) -> None:
    rng, costs = np.random.default_rng(0), []
    print(f"\n| N = {size:,}, {form.__name__} | log P | Products | Bound | Error |\n" + "|---" * 5 + "|")
    for case in cases(size, rng):
        order = rng.permutation(size)
        work = form(case, order, *(np.broadcast_to(side, size)[order] for side in (case.lower, case.upper)))
        start = time.process_time()
        found = work()
        costs.append((time.process_time() - start) / matrix_product_seconds())
        error = "" if math.isnan(case.exact) else f"{abs(found.log_probability - case.exact):.0e}"
        name = case.name if found.method == "chain" else f"{case.name} (sampled)"
        cells = f"{found.log_probability:.6g}", f"{costs[-1]:.1f}", f"{found.standard_error:.0e}", error
        print("|", " | ".join([name, *cells]), "|")
    print(f"\nProducts: median {np.median(costs):.1f}, most {max(costs):.1f}.", flush=True)


def small_calls() -> None:
    walk, other = np.minimum.outer(*[np.arange(1.0, 11)] * 2), (1 + np.eye(10)) / 2
    calls = {
        "refusing a matrix": lambda: chain_of_correlation(other),
        "a walk's orthant": lambda: gpexp.orthant_probability(walk, mean=-1),
        "the same with df=5": lambda: gpexp.orthant_probability(walk, mean=-1, df=5),
        "its critical value": lambda: gpexp.critical_value(walk, 0.95),
    }
    print("| N = 10 | Milliseconds |\n|---|---|")
    for name, call in calls.items():
        print(f"| {name} | {1e3 * seconds(call, 21):.2g} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--long", type=int, default=100_000, help="the size of the sparse chains")
    arguments = parser.parse_args()
    small_calls()
    table(1000, dense)
    table(arguments.long, long)
    print(f"\nA product takes {1e3 * matrix_product_seconds():.0f} ms.")
