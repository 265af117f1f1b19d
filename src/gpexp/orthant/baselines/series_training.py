"""Fitting the series to orthants with closed forms, and judging it on families that it has not seen."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import log_ndtr, logsumexp, roots_hermitenorm, roots_legendre

from gpexp.checks import Array
from gpexp.orthant import problems
from gpexp.orthant.baselines.series import RANGE, Expansion

Case = tuple[Array, float]  # a covariance and its exact log P
Family = Callable[[np.random.Generator], Case]


def _three_variables(rng: np.random.Generator) -> Case:
    rho = rng.uniform(-0.45, 0.45, 3) * rng.integers(2, size=3)
    matrix = np.eye(3)
    matrix[np.triu_indices(3, 1)] = matrix[np.tril_indices(3, -1)] = rho
    return matrix, math.log(1 / 8 + np.arcsin(rho).sum() / (4 * math.pi))


def _factors(rng: np.random.Generator, count: int, most: int) -> Case:
    """I + DDᵀ, by Gauss–Hermite quadrature over the factors."""
    size = round(math.exp(rng.uniform(math.log(4), math.log(most))))
    loadings = rng.normal(rng.normal(size=count), 1, (size, count))
    loadings *= rng.uniform(0.2, 1.3) / np.linalg.norm(loadings, 2)
    nodes, weights = roots_hermitenorm(120)
    grid = np.indices((len(nodes),) * count).reshape(count, -1)
    log_weights = np.log(weights / weights.sum())[grid].sum(axis=0)
    exact = logsumexp(log_weights + log_ndtr(loadings @ nodes[grid]).sum(axis=0))
    return np.eye(size) + loadings @ loadings.T, float(exact)


def _chain(rng: np.random.Generator) -> Case:
    """A Markov chain with its own correlation at each link, by recursion on the positive half-line."""
    links = rng.uniform(-1, 1, rng.integers(4, 200)) * rng.uniform(0.05, 0.35)
    roots, weights = roots_legendre(48)
    x, weights = 4.5 * (1 + roots), 4.5 * weights / math.sqrt(2 * math.pi)
    mass, matrix = weights * np.exp(-(x**2) / 2), np.eye(len(links) + 1)
    for i, rho in enumerate(links, 1):
        mass = (
            weights
            * (np.exp(-((x[:, None] - rho * x) ** 2) / (2 - 2 * rho**2)) @ mass)
            / math.sqrt(1 - rho**2)
        )
        matrix[i, :i] = matrix[:i, i] = rho * matrix[i - 1, :i]
    return matrix, math.log(mass.sum())


TRAINING: dict[str, Family] = {
    "three variables": _three_variables,
    "one factor": lambda rng: _factors(rng, 1, 60),
}
UNSEEN: dict[str, Family] = {"two factors": lambda rng: _factors(rng, 2, 60), "Markov chain": _chain}


def _in_range(family: Family, count: int, rng: np.random.Generator) -> Iterator[tuple[Expansion, float]]:
    while count:
        matrix, exact = family(rng)
        if (expansion := Expansion(np.linalg.cholesky(matrix))).coupling <= RANGE:
            count -= 1
            yield expansion, exact


def train() -> Array:
    rng = np.random.default_rng(0)
    cases = [case for family in TRAINING.values() for case in _in_range(family, 1000, rng)]
    terms = np.array([expansion.terms() for expansion, _ in cases])
    return np.linalg.lstsq(terms, [exact - expansion.known_part for expansion, exact in cases])[0]


def judge(coefficients: Array) -> Iterator[dict[str, str | float]]:
    """A row for fresh cases of each family, and for each named problem, beside ignoring all correlation."""
    rng = np.random.default_rng(1)
    groups = {
        (name, "training family"): list(_in_range(family, 100, rng)) for name, family in TRAINING.items()
    }
    groups |= {(name, "unseen family"): list(_in_range(family, 100, rng)) for name, family in UNSEEN.items()}
    for name, problem in problems.PROBLEMS.items():
        cov = problems.covariance(name, 20)
        if problem.limits != (0, math.inf) or np.linalg.matrix_rank(cov) < len(cov):
            continue  # the series needs an orthant, and an inverse
        expansion = Expansion(np.linalg.cholesky(cov))
        if expansion.coupling > RANGE:
            groups[f"{name}, N = 20", "out of range"] = [
                (expansion, problems.log_probabilities(name, 20)[-1])
            ]
    for (name, role), cases in groups.items():
        errors = np.array([expansion.log_probability(coefficients) - exact for expansion, exact in cases])
        ignoring = np.array([-len(expansion.E) * math.log(2) - exact for expansion, exact in cases])
        yield {
            "family": name,
            "role": role,
            "cases": len(cases),
            "rmse": math.sqrt(np.mean(errors**2)),
            "largest_error": np.abs(errors).max(),
            "rmse_if_independent": math.sqrt(np.mean(ignoring**2)),
        }
