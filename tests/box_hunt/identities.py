"""Checks that need no truth, for matrices that have none: two routes to one number must agree."""

import math
import warnings

import numpy as np

import gpexp
from box_hunt.families import between, limits, size
from gpexp.orthant.batch.boxes import MOST_VARIABLES


def _root(rng, count):
    kind = rng.integers(3)
    if kind == 0:  # any rank
        root = rng.normal(size=(count, size(rng, 2, 2 * count)))
        root[:, 0] += rng.choice([0, 3])
    else:  # a smooth or a rough field, singular to working precision if smooth
        x = rng.random((count, rng.integers(1, 3)))
        distance = np.linalg.norm(x[:, None] - x, axis=-1) / between(rng, 0.05, 1)
        values, vectors = np.linalg.eigh(np.exp(-(distance**kind) / kind))
        root = vectors * np.sqrt(values.clip(0))
    return root / np.linalg.norm(root, axis=1, keepdims=True)


def _sum(parts):
    logs, errors = np.array([(part.log_probability, part.standard_error) for part in parts]).T
    total = np.logaddexp.reduce(logs)
    return total, np.linalg.norm(np.exp(logs - total) * errors)


def split(run, rng, cov, lower, upper):
    i = rng.integers(len(cov))
    low, high = max(lower[i], min(upper[i], 0) - 2), min(upper[i], max(lower[i], 0) + 2)
    cut = np.arange(len(cov)) == i
    middle = rng.uniform(low, high)
    return [run(cov, lower, np.where(cut, middle, upper)), run(cov, np.where(cut, middle, lower), upper)]


def permuted(run, rng, cov, lower, upper):
    order = rng.permutation(len(cov))
    return [run(cov[np.ix_(order, order)], lower[order], upper[order])]


def rescaled(run, rng, cov, lower, upper):
    scale = rng.choice([-1, 1], len(cov)) * 10 ** rng.uniform(-5, 5, len(cov))
    return [run(cov * scale * scale[:, None], *np.sort([lower * scale, upper * scale], axis=0))]


def repeated(run, rng, cov, lower, upper):
    """A variable's two limits, each on a copy of its own."""
    rows = np.r_[np.arange(len(cov)), np.argmax(upper - lower)]
    lower, upper = lower[rows], upper[rows]
    lower[-1], upper[rows[-1]] = -math.inf, math.inf
    return [run(cov[np.ix_(rows, rows)], lower, upper)]


def batched(run, rng, cov, lower, upper):
    if len(cov) > MOST_VARIABLES:
        return [run(cov, lower, upper)]
    found = gpexp.box_probabilities(cov, lower, upper, seed=rng)
    return [gpexp.Estimate(found.log_probability[0], found.standard_error[0], message=found.message[0])]


IDENTITIES = {identity.__name__: identity for identity in (split, permuted, rescaled, repeated, batched)}


def discrepancies(seed, index, most):
    """For one random box, the z-score of each identity whose runs carry no warning."""
    rng = np.random.default_rng([seed, index, 1])
    root = _root(rng, size(rng, 3, most))
    box = (root @ root.T, *limits(rng, root, 10))

    def run(*arguments, **options):
        return gpexp.box_probability(*arguments, samples=2**14, seed=rng, **options)

    with warnings.catch_warnings(action="ignore", category=gpexp.AccuracyWarning):
        whole, outside = run(*box), run(*box, complement=True)
        pairs = {name: ([whole], identity(run, rng, *box)) for name, identity in IDENTITIES.items()}
    pairs["complement"] = ([whole, outside], [gpexp.Estimate(0.0, 0.0)])
    scores = {}
    for name, (left, right) in pairs.items():
        if not any(part.message for part in left + right):
            (a, a_error), (b, b_error) = _sum(left), _sum(right)
            scores[name] = (a - b) / math.hypot(a_error, b_error, 1e-9)
    return scores
