"""Learning curves and bounds at large sizes. Each case has a process of its own, for its peak memory.

python benchmarks/scale.py [the start of the cases' names]
"""

import multiprocessing
import resource
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from timing import matrix_product_seconds, seconds

import gpexp
from gpexp.regression.errors import routes

NOISE = 0.1
NAMES = ["training_error", "generalization_error", "entropic_error"]


def design(n: int, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    return np.random.default_rng(0).standard_normal((n, dimension)), np.geomspace(1, n, 30).round()


def curve(kernel: Any, n: int, dimension: int, inputs: Any = None) -> None:
    X, sizes = design(n, dimension)
    gpexp.bayes_errors(kernel, X, noise_variance=NOISE, sizes=sizes, inputs=inputs)


def three_sizes(kernel: Any, n: int) -> None:
    gpexp.bayes_errors(kernel, design(n, 1)[0], noise_variance=NOISE, sizes=[n // 100, n // 10, n])


def peer(n: int, dimension: int) -> None:
    """One size, one error, and 2000 test points."""
    X, _ = design(n, dimension)
    model = GaussianProcessRegressor(kernels.RBF(0.1), alpha=NOISE, optimizer=None).fit(X, X[:, 0])
    model.predict(X[:2000] + 0.01, return_std=True)


def bounds(kernel: Any, dimension: int) -> None:
    found = gpexp.error_bounds(
        kernel, np.geomspace(1e3, 1e9, 1000).round(), noise_variance=NOISE, dimension=dimension
    )
    assert found.sizes["n"] == 1000
    assert np.isfinite(found.to_dataarray()).all()


def measure(work: Callable[..., None], *arguments: Any) -> tuple[float, float]:
    elapsed = seconds(lambda: work(*arguments), 1)
    return elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def disagreement(kernel: Any, n: int, dimension: int) -> float:
    X, sizes = design(n, dimension)
    fast = gpexp.bayes_errors(kernel, X, noise_variance=NOISE, sizes=sizes)
    routes._ALWAYS_KERNEL_SPACE = n
    slow = gpexp.bayes_errors(kernel, X, noise_variance=NOISE, sizes=sizes)
    return abs(fast[NAMES] / slow[NAMES] - 1).to_dataarray().max().item()


CASES = {
    "scikit-learn, RBF, D = 1, n = 10⁴": (peer, 10**4, 1),
    "RBF, D = 1, λ = 0.1, n = 10⁴": (curve, gpexp.RBF(0.1), 10**4, 1),
    "the same, n = 10⁵": (curve, gpexp.RBF(0.1), 10**5, 1),
    "the same, n = 10⁶": (curve, gpexp.RBF(0.1), 10**6, 1),
    "RBF, D = 2, λ = 1, n = 10⁴": (curve, gpexp.RBF(1), 10**4, 2),
    "the same, n = 10⁵ ": (curve, gpexp.RBF(1), 10**5, 2),
    "RBF, D = 5, n = 10⁴": (curve, gpexp.RBF(1), 10**4, 5),
    "Bessel 1, D = 1, n = 10⁴": (curve, gpexp.Matern(0.5), 10**4, 1),
    "Bessel 1, D = 1, n = 10⁶": (curve, gpexp.Matern(0.5), 10**6, 1),
    **{
        f"Bessel {order}, D = 1, three sizes up to 10^{power}": (
            three_sizes,
            gpexp.Matern(order - 0.5),
            10**power,
        )
        for order, power in ((1, 6), (2, 6), (3, 5), (3, 6))
    },
    "Bessel 3, D = 5, n = 10⁴": (curve, gpexp.Matern(2.5), 10**4, 5),
    "Bessel 2, D = 3, a box, n = 10⁴": (curve, gpexp.Matern(1.5), 10**4, 3, gpexp.Uniform(-2, 2)),
    "1000 RBF bounds up to 10⁹, D = 1": (bounds, gpexp.RBF(0.1), 1),
    "the same, D = 100, λ from 1 to 300": (bounds, gpexp.RBF(np.geomspace(1, 300, 100)), 100),
}

if __name__ == "__main__":
    print("| Case | Matrix products | Peak memory, MB |\n|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pool.apply(three_sizes, (gpexp.Matern(0.5), 2000))  # compiles the filter, which is then kept on disk
        for name, case in CASES.items():
            if not name.startswith("".join(sys.argv[1:])):
                continue
            elapsed, peak = pool.apply(measure, case)
            print(f"| {name} | {elapsed / matrix_product_seconds():,.1f} | {peak:,.0f} |", flush=True)
        for case in ((gpexp.RBF(0.1), 6000, 1), (gpexp.RBF(1), 6000, 2), (gpexp.Matern(2.5), 3000, 1)):
            print(f"{case}: the two routes differ by {pool.apply(disagreement, case):.0e}")
