"""How often the classifier's 95% intervals hold the true probability, and how wide they are.

python benchmarks/classifier_coverage.py [--seed 0] [--fits 60] [--rows 20 60 200] [--classes 2 3 4]

The truth is not drawn from the classifier's model. Its class probabilities are a softmax of scores, each an
intercept plus a plane, a wave or a mix of the two, in one to three normal inputs.
"""

import argparse
import itertools
import time
from collections.abc import Callable

import numpy as np
import timing  # noqa: F401  (one thread)
from scipy.special import softmax

from gpexp import GPClassifier

# The standard deviation of the log odds between two classes. Weak is like a probit slope of 0.3.
SIGNALS = {"none": 0.0, "weak": 0.5, "strong": 3.0}
TEST_POINTS = 25


def truth(signal: float, classes: int, columns: int, rng: np.random.Generator) -> Callable:
    intercepts = rng.normal(0, 0.5, classes)
    slopes, waves = rng.standard_normal((2, columns, classes))
    waves *= rng.uniform(1, 2, classes) / np.linalg.norm(waves, axis=0)
    phases, mix = rng.uniform(0, 2 * np.pi, classes), rng.choice([0, np.pi / 4, np.pi / 2])

    def scores(X: np.ndarray) -> np.ndarray:
        return np.cos(mix) * X @ slopes / np.sqrt(columns) + np.sin(mix) * np.sqrt(2) * np.sin(
            X @ waves + phases
        )

    sample = scores(rng.standard_normal((2000, columns)))
    scale = signal / np.sqrt(2 * np.mean((sample - sample.mean(axis=0)).var(axis=1, ddof=1)))
    return lambda X: softmax(intercepts + scale * (scores(X) - sample.mean(axis=0)), axis=1)


def trial(signal: float, rows: int, classes: int, rng: np.random.Generator) -> tuple[float, float, float]:
    """Over new points and all classes: the coverage, the mean width, and the mean squared error."""
    columns = rng.integers(1, 4)
    probabilities, y = truth(signal, classes, columns, rng), []
    while len(set(y)) < classes:
        X = rng.standard_normal((rows, columns))
        y = rng.multinomial(1, probabilities(X)).argmax(axis=1)
    new = rng.standard_normal((TEST_POINTS, columns))
    model = GPClassifier(samples=1024, random_state=rng).fit(X, y)  # `samples` serves only the estimate
    estimate, _, lower, upper = model.predict_uncertainty(new)
    true = probabilities(new)
    return np.mean((lower <= true) & (true <= upper)), np.mean(upper - lower), np.mean((estimate - true) ** 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fits", type=int, default=60, help="of two-class models, in each setting")
    parser.add_argument("--rows", type=int, nargs="+", default=[20, 60, 200])
    parser.add_argument("--classes", type=int, nargs="+", default=[2, 3, 4])
    options = parser.parse_args()
    print("| Signal | Rows | Classes | Coverage, % | Mean width | 3.92 × RMSE |\n" + "|---" * 6 + "|")
    for (index, name), rows, classes in itertools.product(enumerate(SIGNALS), options.rows, options.classes):
        rng = np.random.default_rng([options.seed, index, rows, classes])
        repeats = options.fits // (classes if classes > 2 else 1)
        trials = np.array([trial(SIGNALS[name], rows, classes, rng) for _ in range(repeats)])
        coverage, width, squared_error = trials.mean(axis=0)
        error = trials[:, 0].std(ddof=1) / np.sqrt(len(trials))
        figures = (
            f"{100 * coverage:.0f} ± {100 * error:.0f} | {width:.2f} | {3.92 * np.sqrt(squared_error):.2f}"
        )
        print(f"| {name} | {rows} | {classes} | {figures} |", flush=True)
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
