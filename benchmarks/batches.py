"""A probit likelihood with its gradient, beside GHK under jax.jit, mvtnorm's slpmvnorm and botorch's MVNXPB.

python benchmarks/batches.py [--sizes 4 8 20]

A peer that samples gets Sobol points, more and more until it has gpexp's error, and its time is interpolated
to that. MVNXPB has one error, shown beside its time. A peer that is not installed is left out. The
truth is a run with 64 times the samples. It takes about ten minutes.
"""

import argparse
import math
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import stats
from timing import matrix_product_seconds, seconds

import gpexp

BOXES, PEER_BOXES, MOST_POINTS = 2000, 100, 2**16
R_SCRIPT = """
suppressMessages(library(mvtnorm))
given <- commandArgs(TRUE); n <- as.integer(given[2])
load <- function(name, rows) matrix(readBin(file.path(given[1], name), "double", 1e8), rows)
L <- t(chol(load("cov", n)))
L <- ltMatrices(L[lower.tri(L, diag = TRUE)], diag = TRUE, byrow = FALSE)
lower <- load("lower", n); upper <- load("upper", n); w <- load("points", n - 1)
spent <- system.time(for (run in 1:2) value <- slpmvnorm(lower, upper, chol = L, w = w))
writeBin(c(sum(spent[1:2]) / 2, value$logLik), file.path(given[1], "result"))
"""


def correlations(size, rng):
    lags = abs(np.subtract.outer(range(size), range(size)))
    wishart = np.corrcoef(rng.normal(size=(size, 2 * size)))
    return {"all 0.5": 0.5 + 0.5 * np.eye(size), "AR(1), 0.8": 0.8**lags, "Wishart": wishart}


def probit_limits(cov, boxes, rng):
    mean = 0.7 * rng.normal(size=(boxes, len(cov)))
    chosen = mean + rng.multivariate_normal(np.zeros(len(cov)), cov, boxes) > 0
    return np.where(chosen, -mean, -np.inf), np.where(chosen, np.inf, -mean)


def mirrored(lower, upper):
    """The signs that leave each box only upper limits, and the limits before that."""
    return np.where(np.isinf(upper), -1.0, 1.0), np.where(np.isinf(upper), lower, upper)


def ghk(cov, lower, upper, points):
    """The seconds, and each box's value."""
    import jax
    from jax.scipy.special import ndtr, ndtri

    signs, limits = mirrored(lower, upper)

    def total(cov, limits, signs, points):
        L, z, weights = jax.numpy.linalg.cholesky(cov), [], 1.0
        for k in range(len(cov)):
            mean, sign = sum(L[k, j] * z[j] for j in range(k)), signs[:, k, None]
            mass = ndtr(sign * (limits[:, k, None] - mean) / L[k, k])
            weights = weights * mass
            if k < len(cov) - 1:
                z.append(sign * ndtri(mass * points[:, k]))
        logs = jax.numpy.log(weights.mean(axis=1))
        return logs.sum(), logs

    run = jax.jit(jax.grad(total, argnums=(0, 1), has_aux=True))
    logs = run(cov, limits, signs, points)[1]
    return seconds(lambda: jax.block_until_ready(run(cov, limits, signs, points)), 1), np.asarray(logs)


def slpmvnorm(cov, lower, upper, points):
    with tempfile.TemporaryDirectory() as folder:
        for name, array in {"cov": cov, "lower": lower, "upper": upper, "points": points}.items():
            array.tofile(Path(folder, name))
        subprocess.run(["Rscript", "-e", R_SCRIPT, folder, str(len(cov))], check=True)
        result = np.fromfile(Path(folder, "result"))
    return result[0], result[1:]


def mvnxpb(cov, lower, upper):
    import torch
    from botorch.utils.probability import MVNXPB

    def run():
        own, bounds = (torch.tensor(each, requires_grad=True) for each in (cov, np.stack([lower, upper], 2)))
        logs = MVNXPB(own.expand(len(lower), *cov.shape), bounds).solve()
        logs.sum().backward()
        return logs.detach().numpy()

    return seconds(run, 3), run()


def rmse(logs, truth):
    """Over the boxes for which the method gave a number."""
    return math.sqrt(np.nanmean((logs - truth) ** 2))


def seconds_to_reach(error, peer, cov, lower, upper, truth):
    """And whether it got there."""
    tried = []
    for power in range(6, MOST_POINTS.bit_length(), 2):
        spent, logs = peer(cov, lower, upper, stats.qmc.Sobol(len(cov) - 1, seed=0).random(2**power))
        tried.insert(0, (math.log(rmse(logs, truth)), math.log(max(spent, 1e-4))))
        if tried[0][0] < math.log(error):
            break
    return math.exp(np.interp(math.log(error), *zip(*tried, strict=True))), tried[0][0] < math.log(error)


def beside_peers(sizes, rng):
    has_r = shutil.which("Rscript") and not subprocess.run(["Rscript", "-e", "library(mvtnorm)"]).returncode
    peers = [ghk] * bool(find_spec("jax")) + [slpmvnorm] * bool(has_r)
    print("N | Correlations | RMSE | Products |", *(f"{peer.__name__} |" for peer in peers), "MVNXPB")
    for size in sizes:
        for name, cov in correlations(size, rng).items():
            box = cov, *probit_limits(cov, BOXES, rng)
            few = cov, box[1][:PEER_BOXES], box[2][:PEER_BOXES]
            truth = gpexp.log_likelihood(*few, samples=2**15, seed=0).value
            error = rmse(np.array([gpexp.log_likelihood(*few, seed=s).value for s in range(1, 9)]), truth)
            own = seconds(lambda box=box: gpexp.log_likelihood(*box, gradient=True), 3)
            row = [size, name, f"{error:.1e}", f"{own / matrix_product_seconds():.1f}"]
            for peer in peers:
                spent, is_reached = seconds_to_reach(error, peer, *few, truth)
                row.append(f"{'' if is_reached else '>'}{spent * BOXES / PEER_BOXES / own:.0f}×")
            if find_spec("botorch"):
                spent, logs = mvnxpb(*box)
                row.append(f"{spent / own:.1f}×, at {rmse(logs[:PEER_BOXES], truth) / error:.0f}× the error")
            print(*row, sep=" | ", flush=True)


def ratio(one, other):
    one(), other()
    return f"{np.median([seconds(one, 1) / seconds(other, 1) for _ in range(9)]):.2f}"


def small_rows(rng):
    for size, count in ((2, 2000), (3, 100), (2, 1), (3, 1)):
        cov, upper = correlations(size, rng)["Wishart"], rng.normal(size=(count, size))
        own = lambda cov=cov, upper=upper: gpexp.log_likelihood(cov, -np.inf, upper)  # noqa: E731
        peer = lambda cov=cov, upper=upper: stats.multivariate_normal.cdf(upper, cov=cov)  # noqa: E731
        print(f"{count} rows of {size} variables, over scipy's time:", ratio(own, peer))


def padding(rng):
    cov, lower = 0.5 + 0.5 * np.eye(60), np.full((BOXES, 60), -np.inf)
    lower[:, :5] = limits = rng.normal(size=(BOXES, 5))
    lower = rng.permuted(lower, axis=1)
    for gradient in (False, True):
        found = ratio(
            lambda g=gradient: gpexp.log_likelihood(cov, lower, np.inf, gradient=g),
            lambda g=gradient: gpexp.log_likelihood(cov[:5, :5], limits, np.inf, gradient=g),
        )
        print(f"5 variables padded to 60, over the plain rows' time, gradient={gradient}:", found)


def wrappers(rng):
    cov = correlations(8, rng)["Wishart"]
    limits, mean, runs = probit_limits(cov, BOXES, rng), np.zeros((BOXES, 8)), {}
    if find_spec("jax"):
        import jax

        total = jax.jit(jax.grad(lambda c, m: gpexp.jax.log_likelihood(c, *limits, m).sum(), argnums=(0, 1)))
        runs["JAX"] = lambda: jax.block_until_ready(total(cov, mean))
    if find_spec("torch"):
        import torch

        torch.set_num_threads(1)
        own, centre = (torch.tensor(each, requires_grad=True) for each in (cov, mean))
        runs["PyTorch"] = lambda: gpexp.torch.log_likelihood(own, *limits, centre).sum().backward()
    for name, run in runs.items():
        print(
            f"{name}, over NumPy's time:",
            ratio(run, lambda: gpexp.log_likelihood(cov, *limits, gradient=True)),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="*", default=[4, 8, 20])
    sizes, rng = parser.parse_args().sizes, np.random.default_rng(0)
    if find_spec("jax"):
        __import__("jax").config.update("jax_enable_x64", True)
    for part in (small_rows, padding, wrappers):
        part(rng)
    beside_peers(sizes, rng)
