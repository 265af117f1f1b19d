"""Whole problems at random: size, rank, signs, scales, means and limits, with blocks mixed and shuffled."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag

from box_hunt import truths

INF = math.inf


@dataclass(frozen=True)
class Case:
    """lower ≤ root @ z ≤ upper, for independent standard normals z."""

    root: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    log_inside: float
    log_outside: float
    route: Callable | None = None  # the truth for other limits, where the family has one


def routed(root, lower, upper, route):
    return Case(root, lower, upper, *route(lower, upper), route)


def between(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def size(rng, least, most):
    return int(between(rng, least, max(most, least) + 1))


def signs(rng, count):
    return rng.choice([-1.0, 1.0], count) if rng.random() < 0.5 else np.ones(count)


def limits(rng, root, farthest=40):
    """For unit variances. All but those of a near-certain box are laid around a point that can be reached."""
    count, regime = len(root), rng.choice(["typical", "tail", "narrow", "sure", "sure", "mixed"])
    point = root @ rng.normal(size=root.shape[1])
    if regime == "tail":
        point *= between(rng, 1, max(min(farthest, 40) / math.sqrt(root.shape[1]), 1.5))
    margins = between(rng, 0.1, 3) * rng.uniform(0.05, 1, (2, count))
    lower, upper = point - margins[0], point + margins[1]
    if regime in ("sure", "mixed"):
        distance = rng.uniform(2, 7.5) if rng.random() < 0.85 else rng.uniform(7.5, max(farthest, 8))
        far = distance + rng.choice([0, 0.3, 2]) * rng.random((2, count))
        is_far = rng.permutation(count) >= (rng.integers(1, 4) if regime == "mixed" else 0)
        lower, upper = np.where(is_far, -far[0], lower), np.where(is_far, far[1], upper)
    sides = rng.choice(3, count, p=[(1, 0, 0), (0, 0, 1), (0.3, 0.3, 0.4)][rng.integers(3)])
    lower, upper = np.where(sides == 1, -INF, lower), np.where(sides == 0, INF, upper)
    if regime == "narrow":
        chosen = rng.permutation(count)[: rng.integers(1, min(count, root.shape[1]) + 1)]
        half = between(rng, 1e-6, 1e-1) * rng.uniform(0.3, 1, len(chosen))
        lower[chosen], upper[chosen] = point[chosen] - half, point[chosen] + half
    return lower, upper


def _factors(rng, loadings, farthest):
    root = np.c_[loadings, np.diag(np.sqrt(1 - (loadings**2).sum(axis=1)))]
    lower, upper = limits(rng, root, farthest)
    return routed(root, lower, upper, partial(truths.factors, loadings))


def one_factor(rng, most):
    count = size(rng, 1, most)
    unexplained = between(rng, 1e-4, 0.95) ** (rng.uniform(0.2, 1, count) if rng.random() < 0.6 else 1)
    return _factors(rng, (signs(rng, count) * np.sqrt(1 - unexplained))[:, None], 45)


def two_factors(rng, most):
    count = size(rng, 3, min(most, 40))
    angles = rng.uniform(0, rng.uniform(0.5, 2 * math.pi), count)
    lengths = np.sqrt(1 - between(rng, 0.03, 0.8) ** rng.uniform(0.5, 1, count))
    return _factors(rng, lengths[:, None] * np.c_[np.cos(angles), np.sin(angles)], 8)


def _links(rng, count, strongest):
    """Of a walk, an AR(1) or uneven steps; and the root that they give."""
    steps = np.arange(1.0, count)
    rhos = [
        np.sqrt(steps / (steps + 1)),
        np.full(count - 1, 1 - between(rng, 0.02, 1)),
        rng.random(count - 1),
    ]
    rhos = np.minimum(rhos[rng.integers(3)], strongest) * signs(rng, count - 1)
    root = np.eye(count)
    for i, rho in enumerate(rhos):
        root[i + 1] = rho * root[i] + math.sqrt(1 - rho**2) * root[i + 1]
    return rhos, root


def chain(rng, most):
    rhos, root = _links(rng, size(rng, 2, min(most, 120)), 0.985)
    lower, upper = limits(rng, root, 10)
    return routed(root, lower, upper, partial(truths.chain, rhos))


def far_chain(rng, most):
    """Limits that jump about, or a few far ones that drag all other variables along."""
    count = size(rng, 4, min(most // 2, 40))
    rhos, root = _links(rng, count, 0.97)
    lower = between(rng, 0.3, 20) * rng.normal(size=count)
    upper = lower + between(rng, 1e-3, 10) * rng.uniform(0.3, 1, count)
    sides = rng.choice(4, count, p=[(1, 0, 0, 0), (0.3, 0.3, 0.4, 0), (0.1, 0.1, 0.1, 0.7)][rng.integers(3)])
    lower = np.choose(sides, [lower, -INF, lower, -60 * rng.random(count)])
    upper = np.choose(sides, [INF, upper, upper, INF])
    return Case(root, lower, upper, *truths.far_chain(rhos, lower, upper))


def near_chain(rng, most):
    """With a weak common factor, a nugget on one variable, or noise that alters one pair's covariance."""
    count = size(rng, 4, min(most // 2, 40))
    rhos, root = _links(rng, count, 0.95)
    lower, upper = limits(rng, root, 10)
    chosen = rng.permutation(count) < rng.choice([1, 2, count])
    direction = math.sqrt(between(rng, 1e-10, 1e-3)) * signs(rng, count) * chosen
    return Case(np.c_[root, direction], lower, upper, *truths.near_chain(rhos, direction, lower, upper))


def plane(rng, most):
    count = size(rng, 3, min(most, 30))
    angles = rng.uniform(0, between(rng, 0.01, 2 * math.pi) if rng.random() < 0.4 else 2 * math.pi, count)
    root = np.c_[np.cos(angles), np.sin(angles)]
    lower, upper = limits(rng, root)
    return routed(root, lower, upper, partial(truths.plane, root))


def all_pairs(rng, most):
    """Tukey's comparisons: k groups make k(k − 1)/2 variables of rank k − 1."""
    groups = size(rng, 3, math.isqrt(2 * most))
    means = rng.choice([0, 0.5, 2]) * rng.normal(size=groups)
    sds = np.exp(rng.choice([0, 0.5]) * rng.normal(size=groups))
    allowed = sds.max() * (between(rng, 0.01, 50) if rng.random() < 0.4 else rng.uniform(2, 11))
    contrasts = np.array([np.eye(groups)[i] - np.eye(groups)[j] for i, j in combinations(range(groups), 2)])
    shift = contrasts @ means
    return Case(contrasts * sds, -allowed - shift, allowed - shift, *truths.spread(means, sds, allowed))


def two_groups(rng, most):
    """Each of m values is below each of n others: mn one-sided variables of rank m + n − 1."""
    m, n = (size(rng, 2, math.isqrt(most)) for _ in range(2))
    gap = rng.uniform(-4, 11) if rng.random() < 0.8 else rng.uniform(-20, 55)
    left, right = rng.choice([0, 1]) * rng.normal(size=m), gap + rng.choice([0, 1]) * rng.normal(size=n)
    root = np.c_[np.repeat(np.eye(m), n, axis=0), -np.tile(np.eye(n), (m, 1))]
    upper = (right - left[:, None]).ravel()
    return Case(root, np.full(m * n, -INF), upper, *truths.separation(left, right))


def deviations(rng, most):
    """From the mean: N variables of rank N − 1, none of whose limits follows from the others'."""
    count = size(rng, 7, min(most, 60))
    lower, upper = rng.uniform(0.5, 3.5) * rng.uniform(0.5, 1.3, (2, count)) * [[-1], [1]]
    lower = np.where(rng.random(count) < rng.choice([0, 0.5, 1]), -INF, lower)
    return Case(np.eye(count) - 1 / count, lower, upper, *truths.deviations(lower, upper))


def cone(rng, most):
    count = size(rng, 4, min(most, 100))
    heights = between(rng, 1e-3, 10) * rng.uniform(rng.choice([0.1, 1]), 1, count)
    angles = rng.uniform(0, 2 * math.pi, count)
    normals = np.c_[np.cos(angles), np.sin(angles), heights]
    return Case(normals, np.zeros(count), np.full(count, INF), *truths.cone(normals))


def thin_triple(rng, most):
    root = rng.normal(size=(3, 3)) * [1, between(rng, 1e-3, 1), between(rng, 1e-6, 1e-2)]
    if np.linalg.svd(root / np.linalg.norm(root, axis=1, keepdims=True))[1][-1] ** 2 < 2e-14:
        raise truths.Unresolved  # a matrix of doubles cannot tell this from a singular one
    with truths.mpmath.workdps(40):
        rows = [row / truths.mpmath.norm(row) for row in map(truths.mpmath.matrix, root.tolist())]
        exact = np.array([[(a.T * b)[0] for a in rows] for b in rows])
    return Case(root, np.zeros(3), np.full(3, INF), *truths.arcsines(exact))


def redundant(rng, most):
    """With sums of the variables, whose limits follow from theirs: singular, of any rank."""
    case = rng.choice([one_factor, chain])(rng, max(most // 2, 2))
    count = len(case.root)
    sums = rng.uniform(0.1, 1, (rng.integers(1, count + 2), count))
    sums *= rng.permuted(np.tile(np.arange(count) < rng.integers(2, 5), (len(sums), 1)), axis=1)
    slack = rng.choice([0, 0.5])
    lower, upper = (np.where(sums > 0, sums * side, 0).sum(axis=1) for side in (case.lower, case.upper))
    lower, upper = np.r_[case.lower, lower - slack], np.r_[case.upper, upper + slack]
    return replace(case, root=np.r_[case.root, sums @ case.root], lower=lower, upper=upper, route=None)


def blocks(rng, most):
    count, parts = rng.integers(2, 5), []
    wants_sure = rng.random() < 0.3
    while len(parts) < count:
        part = _resolved(rng.choice(list(FAMILIES.values())[:-1]), rng, max(most // 4, 3))
        if not wants_sure or part.log_outside < -3:
            parts.append(part)
    return Case(
        block_diag(*(part.root for part in parts)),
        np.concatenate([part.lower for part in parts]),
        np.concatenate([part.upper for part in parts]),
        sum(part.log_inside for part in parts),
        float(truths.log_any(np.array([part.log_outside for part in parts]))),
    )


_ALL = (
    one_factor,
    two_factors,
    chain,
    plane,
    all_pairs,
    two_groups,
    deviations,
    cone,
    thin_triple,
    redundant,
    far_chain,
    near_chain,
)
FAMILIES = {family.__name__: family for family in (*_ALL, blocks)}


def draw(family, rng, most):
    """A case of at most about `most` variables."""
    with np.errstate(all="ignore"):
        return _resolved(FAMILIES[family], rng, most)


def _resolved(family, rng, most):
    while True:
        try:
            case = family(rng, most)
        except truths.Unresolved:
            continue
        if case.log_inside > -2000 and math.isfinite(case.log_outside):
            return case


def disguised(case, rng):
    """The keywords of `box_probability`: shuffled, mirrored, scaled, moved, and maybe with extras."""
    count = len(case.root)
    rows = np.r_[np.arange(count), rng.integers(count, size=rng.choice([0, 0, 0, 1, 3]))]
    root, lower, upper = case.root[rows], case.lower[rows], case.upper[rows]
    if rng.random() < 0.15:  # a variable without limits, and a constant
        root = np.r_[root, rng.normal(size=(2, root.shape[1])) * [[1], [0]]]
        lower, upper = np.r_[lower, -INF, -1], np.r_[upper, INF, 1]
    order = rng.permutation(len(root))
    scale = signs(rng, len(root)) * 10 ** (rng.choice([0, 1, 6]) * rng.uniform(-1, 1, len(root)))
    mean = scale * rng.choice([0, 3]) * rng.normal(size=len(root))
    root, (lower, upper) = scale[:, None] * root[order], np.sort(scale * [lower[order], upper[order]], axis=0)
    return {"cov": root @ root.T, "lower": lower + mean, "upper": upper + mean, "mean": mean}
