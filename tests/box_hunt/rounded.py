"""Problems whose numbers carry the rounding of the way that users compute them.

Each is a problem with a known truth, to which constants or equalities are added that must not change it. Each
hunt gives a z-score.
"""

import math
import warnings

import numpy as np
from scipy import linalg, stats

import gpexp
from box_hunt import families, truths
from box_hunt.families import INF, between, size


def _by_solve(K, seen):
    return K - K[:, seen] @ linalg.solve(K[np.ix_(seen, seen)], K[seen])


def _by_cholesky(K, seen):
    half = linalg.solve_triangular(linalg.cholesky(K[np.ix_(seen, seen)], lower=True), K[seen], lower=True)
    return K - half.T @ half


def _by_inverse(K, seen):
    return K - K[:, seen] @ linalg.inv(K[np.ix_(seen, seen)]) @ K[seen]


SOLVERS = {"solve": _by_solve, "cholesky": _by_cholesky, "inverse": _by_inverse}


def singular(rng, most):
    """A multinomial's covariance, a centring or a projection; a root; a mean; and rows that are constant."""
    count, kind, units = size(rng, 2, most), rng.integers(3), rng.choice([1, between(rng, 1e-8, 1e8)])
    mean, null = units * rng.normal(size=count), np.ones((1, count))
    if kind == 0:
        p = rng.dirichlet(np.full(count, rng.choice([1, 5])))
        cov, root, mean = np.diag(p) - np.outer(p, p), np.diag(p**0.5) - np.outer(p, p**0.5), units * p
    elif kind == 1:
        cov = root = np.eye(count) - 1 / count
    else:
        null = rng.normal(size=(rng.integers(1, count // 2 + 1), count))
        cov = np.eye(count) - null.T @ np.linalg.solve(null @ null.T, null)
        root = linalg.null_space(null)
    return units**2 * cov, units * root, mean, null


def _asked(rng, arguments, log_inside):
    """The probability of either side, or the one that comes with the moments."""
    if (kind := rng.integers(3)) == 2:
        found = gpexp.truncated_moments(**arguments, samples=2**14, seed=rng)
        return (found.log_probability - log_inside) / 0.005  # it has no bar; a lost constant would cost 0.7
    found = gpexp.box_probability(**arguments, complement=bool(kind), samples=2**14, seed=rng)
    truth = float(truths.log_rest(log_inside)) if kind else log_inside
    return (found.log_probability - truth) / math.hypot(found.standard_error, 1e-6 * min(1, -truth), 1e-300)


def cancelling(rng, most):
    """Rows that cancel and meet their limits exactly, beside two that make a polygon."""
    cov, root, mean, null = singular(rng, most)
    rows = rng.normal(size=(2, len(cov)))
    plane = np.linalg.qr((rows @ root).T, mode="r").T
    if plane.shape[1] < 2 or np.linalg.cond(plane) > 1e3:
        raise truths.Unresolved
    sd = np.linalg.norm(plane, axis=1)
    lower, upper = -rng.uniform(0, 2, 2), rng.uniform(0.1, 2, 2)
    null = null * families.signs(rng, len(null))[:, None] * between(rng, 0.1, 10)
    totals, sides = np.array([math.fsum(row * mean) for row in null]), rng.integers(3, size=len(null))
    arguments = {
        "cov": gpexp.Factors(root, 0) if rng.random() < 0.25 else cov,
        "lower": np.r_[rows @ mean + sd * lower, np.where(sides == 0, -INF, totals)],
        "upper": np.r_[rows @ mean + sd * upper, np.where(sides == 1, INF, totals)],
        "mean": mean,
        "constraints": np.r_[rows, null],
    }
    return _asked(rng, arguments, truths.plane(plane / sd[:, None], lower, upper)[0])


def noise_free(rng, most):
    """An Ornstein–Uhlenbeck process that has been seen is still a chain, whose links have closed forms."""
    count = size(rng, 8, max(most, 12))
    x = np.cumsum(rng.uniform(0.3, 1, count)) * between(rng, 0.1, 1)
    seen = rng.permutation(count) < rng.integers(2, count // 2)
    amplitude, units = between(rng, 1e-8, 1e8), rng.choice([1, between(rng, 1e-8, 1e8)])
    K = amplitude * np.exp(-abs(x[:, None] - x))
    cov, values = units * rng.choice(list(SOLVERS.values()))(K, seen), rng.choice([0.0, 1.0], seen.sum())
    unit = math.sqrt(amplitude * units)
    mean = unit * K[:, seen] @ np.linalg.solve(K[np.ix_(seen, seen)], values)

    free, stretch = x[~seen], np.cumsum(seen)[~seen]
    left, right = (-np.expm1(-2 * abs(free - np.r_[-INF, x[seen], INF][stretch + k])) for k in (0, 1))
    variance = left * right / (left + right - left * right)
    links = np.exp(-np.diff(free)) * np.sqrt(left[:-1] * right[1:] / (left[1:] * right[:-1]))
    lower, upper = np.zeros(count), np.full(count, INF)
    lower[seen], upper[seen] = unit * values, np.where(rng.random(seen.sum()) < 0.5, unit * values, INF)
    below = -rng.uniform(0, 2, len(free))
    lower[~seen] = mean[~seen] + unit * np.sqrt(variance) * below
    truth = truths.chain(np.where(np.diff(stretch), 0, links), below, upper[~seen])[0]
    return _asked(rng, {"cov": cov, "lower": lower, "upper": upper, "mean": mean}, truth)


def forced(rng, most):
    """Independent variables that a cycle ties together, or that a corner fixes. One limit is left over."""
    count = size(rng, 2, most)
    sd, mean, point = np.exp(rng.normal(size=count)), *rng.normal(size=(2, count)) * between(rng, 0.1, 100)
    if is_cycle := rng.random() < 0.5:
        A = np.eye(count) - np.roll(np.eye(count), 1, axis=1)
        spread = np.sum(sd**-2.0) ** -0.5
        centre = point[0] + spread**2 * np.sum((mean - point) / sd**2)
    else:
        others = np.eye(count)[1:] * families.signs(rng, count - 1)[:, None]
        A, spread, centre = np.r_[others, [-rng.uniform(0.1, 1, count - 1) @ others]], sd[0], mean[0]
    A = A * rng.uniform(0.1, 10, (count, 1))
    least = rng.normal()
    arguments = {
        "cov": [np.diag(sd**2), gpexp.Factors(0 * sd, sd**2), gpexp.Precision(np.diag(sd**-2))][
            rng.integers(3)
        ],
        "lower": np.r_[A @ point, centre + spread * least],
        "upper": INF,
        "mean": mean,
        "constraints": np.r_[A, np.eye(count)[:1]],
    }
    if gpexp.box_probability(**arguments).log_probability > -INF:
        return INF
    found, first = (
        gpexp.truncated_moments(**arguments, seed=rng),
        centre + spread * stats.truncnorm(least, INF).mean(),
    )
    truth = point + first - point[0] if is_cycle else np.r_[first, point[1:]]
    return max((found.mean - truth) / np.hypot(found.mean_error, 1e-7 * spread), key=abs)


def near_pair(rng, most):
    """A sliver between two variables that are nearly opposite, beside any independent problem."""
    gap, case = between(rng, 1e-15, 1e-8), families.draw("one_factor", rng, most)
    rho = gap - 1
    pair = np.array([[1, 0], [rho, math.sqrt((1 - rho) * (1 + rho))]])
    root = linalg.block_diag(pair, case.root) * 10 ** rng.uniform(-3, 3, (len(case.root) + 2, 1))
    sd = np.linalg.norm(root, axis=1)
    limits = sd * np.r_[0, 0, case.lower], sd * np.r_[INF, INF, case.upper]
    with warnings.catch_warnings(
        action="ignore", category=gpexp.AccuracyWarning
    ):  # the bar must hold even so
        found = gpexp.box_probability(root @ root.T, *limits, samples=2**14, seed=rng)
    truth = case.log_inside + math.log(math.acos(-rho) / (2 * math.pi))
    return (found.log_probability - truth) / math.hypot(found.standard_error, 1e-7)


def far_tail(rng, most):
    """Far out, the variables that are pressed against their limits are independent exponentials."""
    count = size(rng, 1, min(most, 12))
    root = rng.normal(size=(count, count + 5)) * 10 ** rng.uniform(-3, 3, (count, 1))
    cov, signs = root @ root.T, families.signs(rng, count)
    rates = between(rng, 1e4, 1e12) * 10 ** rng.uniform(0, 1, count) / np.sqrt(cov.diagonal())
    lower, upper = np.where(signs > 0, 0, -INF), np.where(signs > 0, INF, 0)
    found = gpexp.truncated_moments(cov, lower, upper, mean=-cov @ (signs * rates), samples=2**14, seed=rng)
    return (found.mean[0] - signs[0] / rates[0]) / math.hypot(found.mean_error[0], 1e-6 / rates[0])


HUNTS = cancelling, noise_free, forced, near_pair, far_tail
