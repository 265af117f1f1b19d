"""Whether the answers to "how much data?" are right, by independent simulation.

python benchmarks/sample_size.py known           # kernel and noise are given
python benchmarks/sample_size.py pilot [COUNT]   # they are fitted to COUNT pilots of 30 points
"""

import math
import sys
import warnings

import numpy as np
import timing  # noqa: F401  (one thread)
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import gpexp
from gpexp.regression.planning.crossing import approximate_size
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.spectra.spectrum import spectrum

BOX = gpexp.Uniform(0, 1)
KNOWN = {
    "RBF, λ = 1": (gpexp.RBF(1), 0.01, {"noise_variance": 0.1}),
    "RBF, λ = 0.1": (gpexp.RBF(0.1), 0.02, {"noise_variance": 0.1}),
    "RBF, hardly any noise": (gpexp.RBF(0.3), 0.01, {"noise_variance": 1e-6}),
    "RBF, a small target": (gpexp.RBF(1), 1e-4, {"noise_variance": 0.1}),
    "RBF, D = 5": (gpexp.RBF(2), 0.05, {"noise_variance": 0.1, "dimension": 5}),
    "Bessel 1": (gpexp.Matern(0.5), 0.03, {"noise_variance": 0.1}),
    "Bessel 2, D = 3": (gpexp.Matern(1.5), 0.015, {"noise_variance": 0.01, "dimension": 3}),
    "Bessel 2, D = 2": (gpexp.Matern(1.5), 0.05, {"noise_variance": 0.01, "dimension": 2}),
    "Bessel 3, a box, two lengthscales": (
        gpexp.Matern(2.5, lengthscale=[0.3, 1]),
        0.02,
        {"noise_variance": 0.1, "inputs": BOX},
    ),
    "RBF, autoregressive": (
        gpexp.RBF(1),
        0.02,
        {"noise_variance": 0.1, "training_inputs": gpexp.Autoregressive(0.9)},
    ),
    "Bessel 2, wider training inputs": (
        gpexp.Matern(1.5),
        0.02,
        {"noise_variance": 0.1, "training_inputs": gpexp.Normal(0, 4)},
    ),
}
PILOTS = {"rbf": (gpexp.RBF(1), 0.0067), "bessel2": (gpexp.Matern(1.5), 0.015)}
NOISE, ROWS = 0.1, 30


def known() -> None:
    print("| Problem | At least | Estimate | Interval | Simulated error / target |\n|---|---|---|---|---|")
    for name, (kernel, target, options) in KNOWN.items():
        answer = gpexp.sample_size(kernel, target, **options)
        n = answer.estimate
        draws = 2000 if n < 250 else 200 if n < 2000 or isinstance(kernel, gpexp.RBF) else 3
        curve = gpexp.learning_curve(kernel, n, sizes=n, draws=draws, seed=1, **options)
        ratios = curve.generalization_error.values / target
        check = f"{ratios.mean():.3f} ± {2 * ratios.std(ddof=1) / math.sqrt(draws):.3f}"
        print(
            f"| {name} | {answer.at_least} | {n} | {answer.interval[0]} to {answer.interval[1]} | {check} |",
            flush=True,
        )


def plug_in(X: np.ndarray, y: np.ndarray, truth: gpexp.RBF | gpexp.Matern, target: float) -> float:
    """The approximate size for scikit-learn's point estimate of the right kernel."""
    start = 1.0 * kernels.Matern(nu=getattr(truth, "nu", np.inf)) + kernels.WhiteKernel(NOISE)
    with warnings.catch_warnings(action="ignore"):
        return approximate(GaussianProcessRegressor(start).fit(X, y).kernel_, None, target)


def approximate(kernel: object, noise: float | None, target: float) -> float:
    problem = RegressionProblem.of(kernel, noise)
    return approximate_size(
        spectrum(problem.shape, problem.weight), problem.noise, target / problem.kernel.variance
    )


def pilots(count: int) -> None:
    """A size's interval is where the band of `learning_curve_from_pilot` meets the target."""
    print("| Truth | True n | Plug-in answers | Median estimate | The interval covers | Its median ends |")
    print("|---|---|---|---|---|---|")
    sizes = np.unique(np.geomspace(1, 1000 * ROWS, 1000).astype(int))
    for name, (truth, target) in PILOTS.items():
        true_n = gpexp.sample_size(truth, target, noise_variance=NOISE).estimate
        rng, plugged, answers = np.random.default_rng(0), [], []
        for seed in range(count):
            X = rng.standard_normal((ROWS, 1))
            y = np.linalg.cholesky(truth(X) + NOISE * np.eye(ROWS)) @ rng.standard_normal(ROWS)
            plugged.append(plug_in(X, y, truth, target) * true_n / approximate(truth, NOISE, target))
            curve = gpexp.learning_curve_from_pilot(X, y, sizes, inputs=gpexp.Normal(), seed=seed)
            met = [curve[f"generalization_error{end}"].values <= target for end in ("", "_low", "_high")]
            answers.append([min(sizes[each], default=math.inf) for each in met])
        covered = sum(low <= true_n <= high for _, low, high in answers)
        (estimate, low, high), (least, most) = np.median(answers, axis=0), np.quantile(plugged, [0.05, 0.95])
        print(
            f"| {name} | {true_n} | {least:.0f} to {most:.0f} | {estimate:.0f} | {covered} of {count} "
            f"| {low:.0f} to {high:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["pilot"]:
        pilots(int(sys.argv[2]) if sys.argv[2:] else 20)
    else:
        known()
