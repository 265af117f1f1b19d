"""The classifier's accuracy, its memory, and its EP's speed beside GPy's (if that is installed).

python benchmarks/classifier.py [accuracy] [speed] [memory]
"""

import importlib.util
import multiprocessing
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from timing import seconds

from gpexp import RBF, GPClassifier


def data(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Training points, their labels, and 200 test points."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows + 200, columns))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.standard_normal(len(X)) > 0
    return X[:rows], y[:rows], X[rows:]


def predict(beta: float, **options: object) -> tuple[np.ndarray, float, float]:
    X, y, test = data(200, 2)
    start = time.process_time()
    model = GPClassifier(RBF(variance=beta), optimize=False, **options).fit(X, y)
    return model.predict_proba(test)[:, 1], model.log_marginal_likelihood_value_, time.process_time() - start


def accuracy() -> None:
    """At N = 200, against 32 times the samples. MCMC gets ten times auto's time, or a little more."""
    print("| β | Probabilities | Log evidence | EP's two errors | MCMC's probabilities | MCMC's time |")
    print("|---" * 6 + "|")
    predict(1, method="mcmc", samples=64)
    for beta in (1, 10, 100, 1e4, 1e6):
        truth, evidence, _ = predict(beta, samples=2**19, random_state=0)
        runs = [predict(beta, random_state=seed) for seed in range(1, 9)]
        error, spent = np.mean([abs(run[0] - truth) for run in runs]), np.mean([run[2] for run in runs])
        rmse = np.sqrt(np.mean([(run[1] - evidence) ** 2 for run in runs]))
        ep, samples = predict(beta, method="ep"), 2**13
        while (chain := predict(beta, method="mcmc", samples=samples, random_state=0))[2] < 10 * spent:
            samples = int(samples * max(1.2, 11 * spent / chain[2]))
        rivals = (
            f"{abs(ep[0] - truth).mean():.1e}, {ep[1] - evidence:.2f} | {abs(chain[0] - truth).mean():.1e}"
        )
        print(f"| {beta:g} | {error:.1e} | {rmse:.1e} | {rivals} | {chain[2] / spent:.0f} |", flush=True)


def speed() -> None:
    X, y, _ = data(1000, 8)
    if importlib.util.find_spec("GPy"):
        import GPy

        def by_gpy() -> float:
            inference = GPy.inference.latent_function_inference.EP(parallel_updates=True)
            kernel = GPy.kern.RBF(8, variance=4, lengthscale=2)
            model = GPy.core.GP(
                X, y[:, None] * 1.0, kernel, GPy.likelihoods.Bernoulli(), inference_method=inference
            )
            return model.log_likelihood()

        ep = GPClassifier(RBF(2, variance=4), method="ep", optimize=False, fit_intercept=False)
        ratio = seconds(by_gpy, 3) / seconds(lambda: ep.fit(X, y), 3)
        difference = ep.log_marginal_likelihood_value_ - by_gpy()
        print(f"EP: {ratio:.1f} times as fast as GPy's; evidences differ by {difference:.0e}")


def peak(method: str) -> str:
    X, y, test = data(5000, 8)
    start = time.process_time()
    GPClassifier(method=method).fit(X, y).predict_proba(test)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return f"N = 5000, {method}: {gigabytes:.2f} GB, {time.process_time() - start:.0f} s"


def memory() -> None:
    for method in ("ep", "joe"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
            print(fresh_process.submit(peak, method).result(), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (memory, accuracy, speed):  # a child's peak memory starts from its parent's
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
