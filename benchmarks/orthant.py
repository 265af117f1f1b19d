"""MSE of log P × CPU time for gpexp, scipy and, if Rscript has it, mvtnorm. Lower is better.

python benchmarks/orthant.py [--sizes 20 100 500 1000] [--runs R]

It takes about half an hour. An RMSE under 1e-4 counts as 1e-4, and a failed run as an error of 10.
"""

import argparse
import math
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats
from timing import matrix_product_seconds

import gpexp
from gpexp.orthant import problems

BETAS = {"classifier, β = 1": 1, "classifier, β = 100": 100, "classifier, β = 10⁴": 1e4}
PROBLEMS = [*(name for name in problems.PROBLEMS if name not in ("identity", "near_one", "singular")), *BETAS]
RUNS = {20: 40, 100: 40, 500: 8, 1000: 3}
R_SCRIPT = """
given <- commandArgs(TRUE); n <- as.integer(given[2]); sigma <- matrix(readBin(given[1], "double", n * n), n)
algorithm <- mvtnorm::GenzBretz(maxpts = as.integer(given[4]), abseps = 0)
for (seed in seq_len(as.integer(given[3]))) {
  set.seed(seed)
  spent <- system.time(p <- mvtnorm::pmvnorm(lower = rep(0, n), sigma = sigma, algorithm = algorithm))
  cat(sprintf("%.12g %g\\n", log(p), sum(spent[1:2])))
}
"""


class Score(NamedTuple):
    rmse: float
    seconds: float

    @property
    def cost(self) -> float:
        return max(self.rmse, 1e-4) ** 2 * self.seconds


def problem(name: str, size: int) -> tuple[np.ndarray, float]:
    """A shuffled covariance and its log P. A classifier's comes from a run 8 times as long."""
    rng = np.random.default_rng(0)
    if name in BETAS:
        X = rng.standard_normal((size, 2))
        y = np.sign(np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.standard_normal(size))
        cov = np.eye(size) + np.outer(y, y) * gpexp.RBF(variance=BETAS[name])(X)
        return cov, gpexp.orthant_probability(cov, samples=2**19, seed=rng).log_probability
    order = rng.permutation(size)
    return problems.covariance(name, size)[np.ix_(order, order)], problems.log_probabilities(name, size)[-1]


def peer_points(cov: np.ndarray) -> int:
    """Left alone, scipy would take up to 10⁶·N."""
    return 2**16 if len(cov) <= 100 else 2**14


def in_python(estimate: Callable[[int], float], runs: int) -> np.ndarray:
    rows = []
    for seed in range(1, runs + 1):
        start = time.process_time()
        rows.append((estimate(seed), time.process_time() - start))
    return np.array(rows)


def in_r(cov: np.ndarray, runs: int) -> np.ndarray:
    with tempfile.NamedTemporaryFile() as file:
        cov.tofile(file.name)
        command = ["Rscript", "-e", R_SCRIPT, file.name, str(len(cov)), str(runs), str(peer_points(cov))]
        return np.loadtxt(subprocess.check_output(command, text=True).splitlines(), ndmin=2)


def has_mvtnorm() -> bool:
    probe = ["Rscript", "-e", "library(mvtnorm)"]
    return bool(shutil.which("Rscript")) and not subprocess.run(probe, capture_output=True).returncode


def score(cov: np.ndarray, exact: float, runs: int, with_r: bool) -> dict[str, Score]:
    def ours(method: str) -> Callable[[int], float]:
        return lambda seed: gpexp.orthant_probability(cov, method=method, seed=seed).log_probability

    def scipy(seed: int) -> float:
        return stats.multivariate_normal(cov=cov, seed=seed, maxpts=peer_points(cov), abseps=0).logcdf(
            np.zeros(len(cov))
        )

    results = {method: in_python(ours(method), runs) for method in ("auto", "tilting", "integ")}
    errors = [np.mean((results[method][:, 0] - exact) ** 2) for method in ("auto", "tilting")]
    if errors[1] < 4 * errors[0]:  # too close to call on a few runs
        results |= {method: in_python(ours(method), 5 * runs) for method in ("auto", "tilting")}
    few = max(2, runs // 4)  # these two are slow, and not close
    results["scipy"] = in_python(scipy, few)
    if with_r:
        results["mvtnorm"] = in_r(cov, few)
    scores = {}
    for method, rows in results.items():
        errors = np.where(np.isfinite(rows[:, 0]), rows[:, 0] - exact, 10)
        scores[method] = Score(math.sqrt(np.mean(errors**2)), float(rows[:, 1].mean()))
    return scores


def main(sizes: list[int], runs: int | None) -> None:
    warnings.simplefilter("ignore")
    with_r, table = has_mvtnorm(), {}
    score(*problem("random_walk", 20), 1, with_r)  # loads the compiled code
    peers = ["tilting", "integ", "scipy", *["mvtnorm"] * with_r]
    print(f"| Problem | N | RMSE | Matrix products | MSE × s | {' | '.join(peers)} |")
    print("|---" * (5 + len(peers)) + "|")
    for size in sizes:
        for name in PROBLEMS:
            product = matrix_product_seconds()
            table[name, size] = scores = score(*problem(name, size), runs or RUNS.get(size, 8), with_r)
            auto = scores["auto"]
            ratios = " | ".join(f"{scores[peer].cost / auto.cost:.2g}" for peer in peers)
            own = f"{auto.rmse:.1e} | {auto.seconds / product:.2g} | {auto.cost:.0e}"
            print(f"| {name} | {size} | {own} | {ratios} |", flush=True)

    print("\nAt N ≥ 100, each peer's MSE × time over auto's:")
    for peer in peers:
        ratios = {key: row[peer].cost / row["auto"].cost for key, row in table.items() if key[1] >= 100}
        if ratios:
            worst = min(ratios, key=ratios.get)
            mean = stats.gmean(list(ratios.values()))
            print(f"{peer}: geometric mean {mean:.2g}, least {ratios[worst]:.2g} on {worst}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=list(RUNS))
    parser.add_argument("--runs", type=int)
    main(**vars(parser.parse_args()))
