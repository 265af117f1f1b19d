"""Box probabilities by routes that share no code with gpexp. Each gives (log P, log(1 − P))."""

import math
from itertools import combinations

import mpmath
import numpy as np
from scipy.optimize import lsq_linear
from scipy.spatial import ConvexHull
from scipy.special import log_ndtr, logsumexp, ndtr

LOG_ROOT_2PI = math.log(2 * math.pi) / 2


class Unresolved(Exception):
    """The route cannot vouch for its own answer to this problem."""


def log_interval(low, high, width=np.inf):
    """log P(low ≤ Z ≤ high), elementwise. A narrow interval needs its width."""
    mirrored = high > -low
    a, b = np.where(mirrored, -high, low), np.where(mirrored, -low, high)
    log_b = log_ndtr(b)
    wide = log_b + log_rest(np.minimum(log_ndtr(a) - log_b, 0))
    middle = (a + b) / 2
    narrow = np.log(width) - middle**2 / 2 - LOG_ROOT_2PI + np.log1p(width**2 * (middle**2 - 1) / 24)
    return np.where(width * (1 + abs(middle)) < 1e-2, narrow, wide)


def log_rest(log_p):
    """log(1 − p)."""
    return np.where(log_p > -1, np.log(-np.expm1(log_p)), np.log1p(-np.exp(log_p)))


def log_any(logs, axis=-1):
    """Of at least one of independent events."""
    logs = np.minimum(logs, 0)
    return np.where(logs.max(axis) < -40, logsumexp(logs, axis), log_rest(log_rest(logs).sum(axis)))


def both(inside, outside):
    """Each of P and 1 − P from whichever is smaller; `outside` is called only if it is."""
    if inside < -1:
        return inside, float(log_rest(inside))
    outside = outside()
    return float(log_rest(outside)), outside


def log_integral(log_f, reach, step, dimension=1):
    """The trapezoid rule, on a grid that shrinks to where the integrand counts, until it settles."""
    axes, previous = [np.linspace(-reach, reach, 2 * math.ceil(reach / step) + 1)] * dimension, math.nan
    while math.prod(map(len, axes)) < 150_000:
        values = log_f(np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1))
        total = logsumexp(values) + sum(math.log((axis[-1] - axis[0]) / (len(axis) - 1)) for axis in axes)
        if abs(total - previous) < 1e-8:
            return total
        if not math.isfinite(total):
            break
        previous, places = total, np.argwhere(values > values.max() - 35)
        ends = zip(axes, np.maximum(places.min(0) - 1, 0), places.max(0) + 1, strict=True)
        axes = [axis[first : last + 1] for axis, first, last in ends]
        axes = [np.linspace(axis[0], axis[-1], int(1.6 * len(axis)) + 8) for axis in axes]
    raise Unresolved


def factors(loadings, lower, upper):
    """Unit variances. Given one or two factors, the variables are independent."""
    sd, dimension = np.sqrt(1 - (loadings**2).sum(axis=1)), loadings.shape[1]
    limits = np.r_[lower, upper]
    reach = 9 + dimension * abs(limits[np.isfinite(limits)]).max(initial=0)

    def integral(given, step):
        def log_f(z):
            mean = z @ loadings.T
            return given((lower - mean) / sd, (upper - mean) / sd) - (z**2 / 2 + LOG_ROOT_2PI).sum(axis=-1)

        return log_integral(log_f, reach, step, dimension)

    inside = integral(lambda a, b: log_interval(a, b, (upper - lower) / sd).sum(axis=-1), reach / 10)
    outside = lambda a, b: log_any(np.logaddexp(log_ndtr(a), log_ndtr(-b)))  # noqa: E731
    return both(inside, lambda: integral(outside, min(3 * sd.min(), 0.8)))


def student(loadings, lower, upper, df, shift):
    """One factor, divided by a χ variable s. The second coordinate is log s, stretched far to the left."""
    sd, spread = np.sqrt(1 - loadings**2), min(df**-0.5, 1)

    def integral(given):
        def log_f(points):
            z, t = points[..., :1], points[..., 1]
            log_s = spread * (t - 3 * np.expm1(-t / 3)) / 2
            s, mean = np.exp(np.maximum(log_s, -500))[..., None], z * loadings + shift
            log_chi = (
                df * log_s - df * np.exp(2 * log_s) / 2 + df / 2 * math.log(df / 2) - math.lgamma(df / 2)
            )
            weight = log_chi + np.log(spread * (1 + np.exp(-t / 3))) - z[..., 0] ** 2 / 2 - LOG_ROOT_2PI
            return weight + given((lower * s - mean) / sd, (upper * s - mean) / sd, (upper - lower) * s / sd)

        return log_integral(log_f, 20, 0.8, 2)

    inside = integral(lambda a, b, width: log_interval(a, b, width).sum(axis=-1))
    return both(inside, lambda: integral(lambda a, b, _: log_any(np.logaddexp(log_ndtr(a), log_ndtr(-b)))))


def chain(rhos, lower, upper):
    """Unit variances, and the correlation rhos[i] between neighbours: carry the density along."""
    sds, limits = np.sqrt(1 - rhos**2), np.r_[lower, upper]
    reach = 6.5 + abs(limits[np.isfinite(limits)]).max(initial=0)

    def run(order):
        roots, weights = np.polynomial.legendre.leggauss(order)
        x, mass, log_inside, exits = np.zeros(1), np.ones(1), 0.0, []
        for rho, sd, low, high in zip(np.r_[0, rhos], np.r_[1, sds], lower, upper, strict=True):
            exits.append(
                log_inside + np.log(mass @ (ndtr((low - rho * x) / sd) + ndtr((rho * x - high) / sd)))
            )
            low, high = max(low, -reach), min(high, reach)
            panels = math.ceil((high - low) / (9 * sds.min()))
            length = (high - low) / panels
            y = low + length * (np.arange(panels)[:, None] + (roots + 1) / 2).ravel()
            density = np.exp(-0.5 * ((y[:, None] - rho * x) / sd) ** 2) @ mass / (sd * math.sqrt(2 * math.pi))
            x, mass = y, density * np.tile(weights, panels) * length / 2
            log_inside += np.log(mass.sum())
            mass /= mass.sum()
        return both(log_inside, lambda: logsumexp(exits))

    coarse, fine = run(20), run(26)
    if not np.allclose(coarse, fine, rtol=0, atol=1e-7):
        raise Unresolved
    return fine


def far_chain(rhos, lower, upper):
    """The same in logarithms, on panels around the likeliest point in the box."""
    rhos, sds = np.r_[0, rhos], np.sqrt(1 - np.r_[0, rhos] ** 2)
    whitening = (np.eye(len(sds)) - np.diag(rhos[1:], -1)) / sds[:, None]
    mode = lsq_linear(whitening, np.zeros(len(sds)), (lower, upper), "bvls", tol=1e-14).x
    slopes, scales = whitening.T @ whitening @ mode, np.minimum(sds, np.r_[sds[1:], 1])

    def run(order, reach):
        roots, weights = np.polynomial.legendre.leggauss(order)
        x, log_mass = np.zeros(1), np.zeros(1)
        for i, slope in enumerate(slopes):
            near = min(reach, 4 * reach / max(abs(slope), 1e-9))
            low, high = max(lower[i], mode[i] - near), min(upper[i], mode[i] + near)
            panels = math.ceil((high - low) * max(1 / (4 * scales[i]), abs(slope) / 10))
            length = (high - low) / panels
            y = low + length * (np.arange(panels)[:, None] + (roots + 1) / 2).ravel()
            terms = log_mass - 0.5 * ((y[:, None] - rhos[i] * x) / sds[i]) ** 2
            top = terms.max(axis=1)
            density = top + np.log(np.exp(np.maximum(terms - top[:, None], -60)).sum(axis=1) / sds[i])
            x, log_mass = y, density - LOG_ROOT_2PI + np.log(np.tile(weights, panels) * length / 2)
        return float(logsumexp(log_mass))

    coarse, fine = run(13, 8), run(16, 9)
    if not abs(coarse - fine) < 1e-7 or fine > -0.1:
        raise Unresolved
    return fine, float(log_rest(fine))


def near_chain(rhos, direction, lower, upper):
    """A chain plus a small multiple of one more normal, which Gauss–Hermite nodes integrate out."""

    def run(order):
        roots, weights = np.polynomial.hermite_e.hermegauss(order)
        logs = np.array([chain(rhos, lower - z * direction, upper - z * direction) for z in roots])
        inside, outside = logsumexp(logs, axis=0, b=weights[:, None] / weights.sum())
        return both(inside, lambda: outside)

    coarse, fine = run(2), run(3)
    if not np.allclose(coarse, fine, rtol=0, atol=1e-6):  # the finer rule's error is far smaller
        raise Unresolved
    return fine


def plane(directions, lower, upper):
    """Rank two. Along each ray from the origin the polygon is one interval, whose mass has a closed form."""
    normals, offsets = np.r_[directions, -directions], np.r_[upper, -lower]
    normals, offsets = normals[np.isfinite(offsets)], offsets[np.isfinite(offsets)]
    pairs = np.array(list(combinations(range(len(offsets)), 2)), int).reshape(-1, 2)
    pairs = pairs[abs(np.linalg.det(normals[pairs])) > 1e-12]
    corners = np.linalg.solve(normals[pairs], offsets[pairs][..., None])[..., 0]
    corners = corners[
        (corners @ normals.T <= offsets + 1e-9 * (1 + abs(corners).sum(1)[:, None])).all(axis=1)
    ]
    turns = np.arctan2(*normals.T[::-1])[:, None] + math.pi / 2 * np.arange(4)
    breaks = np.unique(np.r_[np.arctan2(*corners.T[::-1]), turns.ravel()] % (2 * math.pi))
    lengths = np.diff(breaks, append=breaks[0] + 2 * math.pi)[:, None]

    def run(step):
        t = step * np.arange(-round(3 / step), round(3 / step) + 1)  # the tanh-sinh rule
        u = math.pi / 2 * np.sinh(t)
        angles = breaks[:, None] + lengths * (1 + np.tanh(u)) / 2
        log_weights = np.log(lengths * step * np.cosh(t) / np.cosh(u) ** 2 / 8)
        speed = np.stack([np.cos(angles), np.sin(angles)], axis=-1) @ normals.T
        near = np.where(speed < 0, offsets / speed, 0).max(axis=-1, initial=0)
        far = np.maximum(np.where(speed > 0, offsets / speed, np.inf).min(axis=-1), near)
        inside = -(near**2) / 2 + log_rest(-(far - near) * (far + near) / 2)
        outside = np.logaddexp(log_rest(-(near**2) / 2), -(far**2) / 2)
        return both(logsumexp(inside + log_weights), lambda: logsumexp(outside + log_weights))

    coarse, fine = run(1 / 12), run(1 / 20)
    if not np.allclose(coarse, fine, rtol=0, atol=1e-7):
        raise Unresolved
    return fine


def spread(means, sds, most):
    """Tukey's range, for unequal groups: all |xᵢ − xⱼ| ≤ most. Sum over which is least, and where."""
    others = ~np.eye(len(means), dtype=bool)

    def integral(given):
        def log_f(x):
            z = (x - means) / sds
            terms = given(z[:, None, :], z[:, None, :] + most / sds)
            return logsumexp(terms - z**2 / 2 - np.log(sds) - LOG_ROOT_2PI, axis=-1)

        return log_integral(log_f, 9 * sds.max() + most + abs(means).max(), sds.min())

    def some_beyond(a, b):
        above = np.where(others, log_ndtr(-a), 0).sum(axis=-1)
        return above + log_any(np.where(others, log_ndtr(-b) - log_ndtr(-a), -np.inf))

    inside = integral(lambda a, b: np.where(others, log_interval(a, b, most / sds), 0).sum(axis=-1))
    return both(inside, lambda: integral(some_beyond))


def separation(left, right):
    """All xᵢ ≤ all yⱼ, for unit variances and these means: integrate over the greatest x."""

    def integral(given):
        def log_f(x):
            z = x - left
            greatest = log_ndtr(z).sum(axis=-1) + logsumexp(-(z**2) / 2 - LOG_ROOT_2PI - log_ndtr(z), axis=-1)
            return greatest + given(x - right)

        return log_integral(log_f, 10 + abs(np.r_[left, right]).max(), 0.5)

    inside = integral(lambda z: log_ndtr(-z).sum(axis=-1))
    return both(inside, lambda: integral(lambda z: log_any(log_ndtr(z))))


def deviations(lower, upper):
    """Limits on each xᵢ − x̄ of independent normals: condition on Σx = 0, by inverting a Fourier transform."""
    roots, weights = np.polynomial.legendre.leggauss(300)
    low, high = np.maximum(lower, -8)[:, None], np.minimum(upper, 8)[:, None]
    x = low + (high - low) * (roots + 1) / 2
    mass = weights * (high - low) / 2 * np.exp(-(x**2) / 2 - LOG_ROOT_2PI)
    step = 2 * math.pi / (14 * math.sqrt(len(x)))
    turn, terms = np.exp(1j * step * x), []
    while not terms or (abs(np.array(terms[-12:])).max() > 1e-10 * abs(terms[0]) and len(terms) * step < 40):
        terms.append(mass.sum(axis=1).prod())
        mass = mass * turn
    total = 2 * sum(terms).real - terms[0].real
    inside = math.log(max(total * step * math.sqrt(len(x) / (2 * math.pi)), 1e-300))
    if not abs(np.array(terms[-12:])).max() < 1e-9 * total or inside > -1e-2:
        raise Unresolved
    return inside, float(log_rest(inside))


def cone(normals):
    """Rank three, all nᵢ·z ≥ 0, with every normal pointing up: the solid angle, by Girard's theorem."""
    edges = normals[ConvexHull(normals[:, :2] / normals[:, 2:]).vertices]
    following = np.roll(edges, 1, axis=0)
    perimeter = np.arctan2(
        np.linalg.norm(np.cross(edges, following), axis=1), (edges * following).sum(1)
    ).sum()
    inside = math.log((2 * math.pi - perimeter) / (4 * math.pi))
    return inside, float(log_rest(inside))


def arcsines(correlation):
    """The orthant of three variables, by Sheppard's formula."""
    with mpmath.workdps(40):
        angles = sum(mpmath.asin(correlation[pair]) for pair in combinations(range(3), 2))
        if (p := mpmath.mpf(1) / 8 + angles / (4 * mpmath.pi)) <= 0:
            raise Unresolved
        return float(mpmath.log(p)), float(mpmath.log1p(-p))
