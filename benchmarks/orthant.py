"""MSE of log P × processor time, for gpexp's default beside its peers. Each figure is a peer's over gpexp's.

python benchmarks/orthant.py [--sizes 100 400 1000] [--against COMMIT] [--kinds unstructured structured]

It takes about 12 minutes. mvtnorm takes part if Rscript has it, and `--against` adds an earlier gpexp.
"""

import argparse
import io
import math
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import dense_matrices
import numpy as np
from scipy import stats
from timing import matrix_product_seconds

import gpexp
from gpexp.orthant import problems

Runs = np.ndarray  # a row each: log P, its standard error or NaN, and seconds
Contender = Callable[[np.ndarray, int], Runs]

STRUCTURED = ("equicorrelated", "alternating", "random_walk", "up_down", "markov_probit")
FAILED, LEAST_STRUCTURED_ERROR = 10.0, 1e-4
R_SCRIPT = """
given <- commandArgs(TRUE); n <- as.integer(given[2]); sigma <- matrix(readBin(given[1], "double", n * n), n)
algorithm <- mvtnorm::GenzBretz(maxpts = as.integer(given[4]), abseps = 0)
for (seed in seq_len(as.integer(given[3]))) {
  set.seed(seed)
  spent <- system.time(p <- mvtnorm::pmvnorm(lower = rep(0, n), sigma = sigma, algorithm = algorithm))
  cat(sprintf("%.12g nan %g\\n", log(p), sum(spent[1:2])))
}
"""
EARLIER_SCRIPT = """
import sys, time, numpy as np, gpexp, threadpoolctl
cov = np.fromfile(sys.argv[1]).reshape(int(sys.argv[2]), -1)
gpexp.orthant_probability(cov, samples=4096), threadpoolctl.threadpool_limits(1)
for seed in range(int(sys.argv[3])):
    start, found = time.process_time(), gpexp.orthant_probability(cov, seed=seed)
    print(found.log_probability, found.standard_error, time.process_time() - start)
"""


def peer_points(cov: np.ndarray) -> int:
    """Left alone, scipy would take up to 10⁶·N."""
    return 2**16 if len(cov) <= 100 else 2**14


def in_python(estimate: Callable[[np.ndarray, int], tuple[float, float]]) -> Contender:
    def timed(cov: np.ndarray, seed: int) -> tuple[float, ...]:
        start = time.process_time()
        return *estimate(cov, seed), time.process_time() - start

    return lambda cov, runs: np.array([timed(cov, seed) for seed in range(runs)])


def ours(method: str) -> Contender:
    def estimate(cov: np.ndarray, seed: int) -> tuple[float, float]:
        found = gpexp.orthant_probability(cov, method=method, seed=seed)
        return found.log_probability, math.nan if found.message else found.standard_error

    def warmed(cov: np.ndarray, runs: int) -> Runs:
        gpexp.orthant_probability(cov[:150, :150], method=method, samples=2**14)  # loads the compiled code
        return in_python(estimate)(cov, runs)

    return warmed


def by_scipy(cov: np.ndarray, seed: int) -> tuple[float, float]:
    law = stats.multivariate_normal(
        cov=cov, seed=seed, maxpts=peer_points(cov), abseps=0, allow_singular=True
    )
    return law.logcdf(np.zeros(len(cov))), math.nan


def in_process(*command: str, **variables: str) -> Contender:
    def run(cov: np.ndarray, runs: int) -> Runs:
        with tempfile.NamedTemporaryFile() as file:
            cov.tofile(file.name)
            arguments = [file.name, *map(str, (len(cov), runs, peer_points(cov)))]
            printed = subprocess.check_output([*command, *arguments], text=True, env=os.environ | variables)
        return np.loadtxt(printed.splitlines(), ndmin=2)

    return run


def peers(against: str | None, folder: str) -> dict[str, Contender]:
    found = {"tilting": ours("tilting"), "scipy": in_python(by_scipy)}
    probe = ["Rscript", "-e", "library(mvtnorm)"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode:
        found["mvtnorm"] = in_process("Rscript", "-e", R_SCRIPT)
    if against:
        archive = subprocess.check_output(["git", "archive", against, "src"], cwd=Path(__file__).parents[1])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        found[against] = in_process(sys.executable, "-c", EARLIER_SCRIPT, PYTHONPATH=f"{folder}/src")
    return found


def problem(name: str, size: int) -> tuple[np.ndarray, float | None]:
    if name not in STRUCTURED:
        return dense_matrices.covariance(name, size), None
    order = np.random.default_rng(0).permutation(size)
    return problems.covariance(name, size)[np.ix_(order, order)], problems.log_probabilities(name, size)[-1]


def mse(runs: Runs, truth: float, is_exact: bool) -> float:
    """Without an exact truth, error bars stand for errors: each rests on 16 groups, and is less noisy."""
    errors = np.where(np.isfinite(runs[:, 0]), runs[:, 0] - truth, FAILED)
    if is_exact:
        return max(float(np.mean(errors**2)), LEAST_STRUCTURED_ERROR**2)
    return float(np.mean(np.where(np.isnan(runs[:, 1]), errors, runs[:, 1]) ** 2))


def table(names: list[str], sizes: list[int], rivals: dict[str, Contender]) -> None:
    print(f"| Problem | N | RMSE | Matrix products | {' | '.join(rivals)} |\n{'|---' * (4 + len(rivals))}|")
    ratios: dict[str, dict[str, float]] = {rival: {} for rival in (*rivals, "best peer")}
    scatter = []
    for size in sizes:
        for name in names:
            (cov, exact), product, count = problem(name, size), matrix_product_seconds(), max(2400 // size, 3)
            own = ours("auto")(cov, count)
            truth, key = own[:, 0].mean() if exact is None else exact, f"{name} at N = {size}"
            scatter += [own[:, 0].var(ddof=1) / np.mean(own[:, 1] ** 2)] * (count - 1)
            error, spent = mse(own, truth, exact is not None), own[:, 2].mean()
            for rival, run in rivals.items():
                theirs = run(cov, min(count, 8) if exact is None else max(count // 4, 2))
                ratios[rival][key] = (
                    mse(theirs, truth, exact is not None) * theirs[:, 2].mean() / error / spent
                )
            ratios["best peer"][key] = min(ratios[r][key] for r in ("scipy", "mvtnorm") if r in rivals)
            row = " | ".join(f"{ratios[rival][key]:.2g}" for rival in rivals)
            print(f"| {name} | {size} | {error**0.5:.1e} | {spent / product:.2g} | {row} |", flush=True)
    for rival, each in ratios.items():
        worst, mean = min(each, key=each.__getitem__), stats.gmean(list(each.values()))
        print(f"{rival}: geometric mean {mean:.3g}, least {each[worst]:.2g}, {worst}")
    print(f"The scatter of gpexp's runs is {np.mean(scatter) ** 0.5:.2f} of its error bars.\n")


def main(sizes: list[int], against: str | None, kinds: list[str]) -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        rivals = peers(against, folder)
        if "unstructured" in kinds:
            table(list(dense_matrices.FAMILIES), sizes, rivals)
        if "structured" in kinds:
            table(list(STRUCTURED), sizes, rivals)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 400, 1000])
    parser.add_argument("--against", metavar="COMMIT")
    parser.add_argument("--kinds", nargs="+", default=["unstructured", "structured"])
    main(**vars(parser.parse_args()))
