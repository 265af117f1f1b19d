"""Many small boxes with gradients: MSE × time beside a vectorised GHK and, if Rscript has it, mvtnorm.

python benchmarks/batches.py [--boxes 2000]

The boxes are those of a multivariate probit likelihood. All methods get 1024 samples a box. A method's MSE
is half the mean squared difference of two of its runs. It takes about two minutes.
"""

import argparse
import math
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from orthant import peers as dense_peers
from scipy.special import ndtr, ndtri
from scipy.stats import qmc
from timing import matrix_product_seconds

import gpexp

SAMPLES, PEER_BOXES = 1024, 250
R_SCRIPT = """
suppressMessages(library(mvtnorm))
given <- commandArgs(TRUE); n <- as.integer(given[2]); boxes <- as.integer(given[3])
load <- function(name, rows, cols) matrix(readBin(file.path(given[1], name), "double", rows * cols), rows)
L <- t(chol(load("cov", n, n)))
L <- ltMatrices(L[lower.tri(L, diag = TRUE)], diag = TRUE, byrow = FALSE)
lower <- load("lower", n, boxes); upper <- load("upper", n, boxes); result <- c()
for (f in list(lpmvnorm, slpmvnorm)) for (run in 1:2) {
  w <- load(paste0("points", run), n - 1, as.integer(given[4]))
  scores <- identical(f, slpmvnorm)
  spent <- system.time(value <- f(lower, upper, chol = L, w = w, logLik = scores))
  result <- c(result, sum(spent[1:2]), if (is.list(value)) value$logLik else value)
}
writeBin(result, file.path(given[1], "result"))
"""


def correlations(size: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    lags = abs(np.subtract.outer(range(size), range(size)))
    wishart = np.corrcoef(rng.normal(size=(size, 2 * size)))
    return {"all 0.5": 0.5 + 0.5 * np.eye(size), "AR(1), 0.8": 0.8**lags, "Wishart": wishart}


def probit_limits(cov: np.ndarray, boxes: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    mean = 0.7 * rng.normal(size=(boxes, len(cov)))
    chosen = mean + rng.multivariate_normal(np.zeros(len(cov)), cov, boxes) > 0
    return np.where(chosen, -mean, -np.inf), np.where(chosen, np.inf, -mean)


def points(size: int, seed: int) -> np.ndarray:
    return qmc.Sobol(size - 1, seed=seed).random(SAMPLES)


def ghk(cov: np.ndarray, lower: np.ndarray, upper: np.ndarray, seed: int) -> np.ndarray:
    """Values only, on Sobol points, with each box mirrored so that it has only upper limits."""
    L, uniform = np.linalg.cholesky(cov), points(len(cov), seed).T
    signs = np.where(np.isinf(upper), -1.0, 1.0)
    limits = np.where(np.isinf(upper), lower, upper)
    z, weights = np.empty((len(cov), len(lower), SAMPLES)), 1.0
    for k in range(len(cov)):
        sign = signs[:, k, None]
        mass = ndtr(sign * (limits[:, k, None] - np.tensordot(L[k, :k], z[:k], 1)) / L[k, k])
        weights = weights * mass
        if k < len(uniform):
            z[k] = sign * ndtri(mass * uniform[k])
    return np.log(weights.mean(axis=1))


def timed(run) -> np.ndarray:
    """Two runs, a row each: the seconds, and then the values."""
    rows = []
    for seed in (1, 2):
        start = time.process_time()
        values = run(seed)
        rows.append(np.r_[time.process_time() - start, values])
    return np.array(rows)


def in_r(cov: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        arrays = {"cov": cov, "lower": lower, "upper": upper} | {
            f"points{s}": points(len(cov), s) for s in (1, 2)
        }
        for name, array in arrays.items():
            array.tofile(Path(folder, name))
        subprocess.run(
            ["Rscript", "-e", R_SCRIPT, folder, *map(str, (len(cov), len(lower), SAMPLES))], check=True
        )
        return dict(
            zip(("lpmvnorm", "slpmvnorm"), np.fromfile(Path(folder, "result")).reshape(2, 2, -1), strict=True)
        )


def mse(rows: np.ndarray) -> float:
    """Over the boxes for which the method gave a number."""
    return float(np.nanmean((rows[0, 1:] - rows[1, 1:]) ** 2) / 2)


def cost(rows: np.ndarray) -> float:
    return mse(rows) * rows[:, 0].min() / (rows.shape[1] - 1)


def main(boxes: int) -> None:
    rng, with_r = np.random.default_rng(0), "mvtnorm" in dense_peers(None, "")
    gpexp.box_probabilities(np.eye(4), 0, 1)  # loads the compiled code
    peers = ["GHK", *["lpmvnorm", "slpmvnorm"] * with_r]
    print(
        f"| N | Correlations | RMSE | Matrix products | {' | '.join(peers)} |\n"
        + "|---" * (4 + len(peers))
        + "|"
    )
    for size in (4, 8, 20):
        for name, cov in correlations(size, rng).items():
            box = cov, *probit_limits(cov, boxes, rng)
            few = cov, box[1][:PEER_BOXES], box[2][:PEER_BOXES]
            product = matrix_product_seconds()
            plain, both = (
                timed(
                    lambda seed, box=box, g=g: (
                        gpexp.box_probabilities(*box, gradient=g, seed=seed).log_probability
                    )
                )
                for g in (False, True)
            )
            others = {"GHK": timed(lambda seed, few=few: ghk(*few, seed))} | (in_r(*few) if with_r else {})
            ratios = [cost(others[peer]) / cost(both if peer == "slpmvnorm" else plain) for peer in peers]
            own = f"{math.sqrt(mse(both)):.1e} | {both[:, 0].min() / product:.1f}"
            print(
                f"| {size} | {name} | {own} | {' | '.join(f'{ratio:,.1f}' for ratio in ratios)} |", flush=True
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--boxes", type=int, default=2000)
    main(**vars(parser.parse_args()))
