"""The cost of one whole learning curve at n = 1000, beside refitting scikit-learn.

python benchmarks/learning_curve.py
"""

from functools import partial

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from timing import matrix_product_seconds, seconds

import gpexp

NOISE = 0.1
SIZES = np.unique(np.geomspace(1, 1000, 30).round().astype(int))  # 28 of them
CASES = {
    "RBF, D = 1, λ = 0.1": (gpexp.RBF(0.1), kernels.RBF(0.1), 1),
    "RBF, D = 5, λ = 1": (gpexp.RBF(1), kernels.RBF(1), 5),
    "Bessel 1, D = 1, λ = 1": (gpexp.Matern(0.5), kernels.Matern(1, nu=0.5), 1),
    "Bessel 2, D = 2, λ = 1": (gpexp.Matern(1.5), kernels.Matern(1, nu=1.5), 2),
    "Bessel 3, D = 5, λ = 1": (gpexp.Matern(2.5), kernels.Matern(1, nu=2.5), 5),
}
EVEN, SPREAD = np.arange(50, 1001, 50), np.geomspace(10, 1000, 20).round().astype(int)  # 20 sizes each
GENERAL = {
    "RBF + linear, D = 1": (kernels.RBF(0.5) + kernels.DotProduct(), 1),
    "Periodic × RBF, D = 1": (kernels.ExpSineSquared(1, 2) * kernels.RBF(2), 1),
    "RBF + Bessel 1, D = 1": (kernels.RBF(0.5) + kernels.Matern(2, nu=0.5), 1),
    "RBF + Bessel 2, D = 3": (kernels.RBF(1) + kernels.Matern(2, nu=1.5), 3),
    "Rational quadratic, D = 5": (kernels.RationalQuadratic(2, alpha=2), 5),
    "Linear × RBF, D = 10": (kernels.DotProduct() * kernels.RBF(4), 10),
}


def refit(kernel: kernels.Kernel, X: np.ndarray, test: np.ndarray, sizes: np.ndarray = SIZES) -> np.ndarray:
    """The generalization error alone, at each size, as a mean over test points."""
    model = GaussianProcessRegressor(kernel, alpha=NOISE, optimizer=None)
    return np.array(
        [np.mean(model.fit(X[:n], X[:n, 0]).predict(test, return_std=True)[1] ** 2) for n in sizes]
    )


def compare(name: str, ours: gpexp.RBF | gpexp.Matern, theirs: kernels.Kernel, dimension: int) -> None:
    X, test = np.split(np.random.default_rng(0).standard_normal((3000, dimension)), [1000])
    errors = gpexp.bayes_errors(ours, X, noise_variance=NOISE)
    exact = errors.generalization_error
    their_error = np.max(abs(refit(theirs, X, test) / exact.sel(n=SIZES).values - 1))
    product = matrix_product_seconds()
    our_time = seconds(lambda: gpexp.bayes_errors(ours, X, noise_variance=NOISE), 15)
    their_time = seconds(lambda: refit(theirs, X, test), 3)
    our_error = float((errors.integration_error / exact).max())
    print(
        f"| {name} | {our_time / product:.2f} | {their_time / product:.1f} | {their_time / our_time:.0f}× "
        f"| {our_error:.0e} | {their_error:.0e} |"
    )


def compare_general(name: str, kernel: kernels.Kernel, dimension: int) -> None:
    """Both get the same kernel. gpexp averages over the same test points, and then over their law."""
    X, test = np.split(np.random.default_rng(0).standard_normal((3000, dimension)), [1000])

    def ours(inputs: np.ndarray | None) -> np.ndarray:
        errors = gpexp.bayes_errors(kernel, X, noise_variance=NOISE, inputs=inputs)
        return errors.generalization_error.values[SPREAD - 1]

    theirs = refit(kernel, X, test, SPREAD)
    np.testing.assert_allclose(ours(test), theirs, rtol=1e-8)
    product, their_error = matrix_product_seconds(), np.max(abs(theirs / ours(None) - 1))
    same, law = (seconds(partial(ours, inputs), 5) for inputs in (test, None))
    even, spread = (seconds(partial(refit, kernel, X, test, sizes), 3) for sizes in (EVEN, SPREAD))
    print(
        f"| {name} | {same / product:.1f} | {even / same:.1f}×, {spread / same:.1f}× | {law / product:.1f} "
        f"| {even / law:.1f}×, {spread / law:.1f}× | {their_error:.0e} |"
    )


if __name__ == "__main__":
    print("| Kernel | gpexp | scikit-learn | Speed-up | gpexp's stated error | scikit-learn's error |")
    print("|---|---|---|---|---|---|")
    for name, case in CASES.items():
        compare(name, *case)
    print("\n| Kernel | Same test points | Speed-up | Their law | Speed-up | scikit-learn's error |")
    print("|---|---|---|---|---|---|")
    for name, general in GENERAL.items():
        compare_general(name, *general)
