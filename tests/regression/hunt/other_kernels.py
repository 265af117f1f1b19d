"""The hunt's trial of the other built-in kernels and their sums and products, whose variance may vary."""

import numpy as np
from regression.hunt import truth
from regression.hunt.truth import exact, mp

import gpexp


def draw_kernel(case, depth=0):
    """One of gpexp's, and its formula for two points, in mpmath and in double precision."""
    rng = case.rng
    if depth < 2 and rng.random() < 0.3:
        (first, one), (second, other) = draw_kernel(case, depth + 1), draw_kernel(case, depth + 1)
        if rng.random() < 0.5:
            return first + second, lambda *points: one(*points) + other(*points)
        return first * second, lambda *points: one(*points) * other(*points)
    family, scales, variance = rng.integers(4), case.scales, case.variance ** (1 / 4)
    degree, offset, order = int(rng.integers(3)), rng.choice([0, 10 ** rng.uniform(-2, 2)]), case.order
    period = np.abs(case.root).max() * 10 ** rng.uniform(-0.3, 1)
    if family == 1:
        scales = 10 ** rng.uniform(-0.5, 1, case.dimension)

    def formula(x, y, maths):
        """Points lie along the last axis."""
        if family == 0:
            return variance * (1 + (((x - y) / scales) ** 2).sum(-1) / (2 * order)) ** -order
        if family == 1:
            return variance * maths.exp(-2 * ((maths.sin((x - y) / period * maths.pi) / scales) ** 2).sum(-1))
        xy, xx, yy = (offset + (a / scales * b / scales).sum(-1) for a, b in ((x, y), (x, x), (y, y)))
        if family == 2:
            return variance * xy ** (degree + 1)
        lengths = (xx * yy) ** 0.5
        angle = maths.arccos(np.clip(xy / np.where(lengths > 0, lengths, 1), -1, 1))
        if maths is np:  # where the arc cosine has too few digits; by Lagrange's identity
            a, b = x / scales, y / scales
            wedge = a[..., None] * b[..., None, :] - b[..., None] * a[..., None, :]
            angle = np.arctan2(np.sqrt((wedge**2).sum((-1, -2)) / 2 + offset * ((a - b) ** 2).sum(-1)), xy)
        sine, cosine, rest = maths.sin(angle), maths.cos(angle), -angle + maths.pi
        angular = [rest, sine + rest * cosine, 3 * sine * cosine + rest * (1 + 2 * cosine**2)][degree]
        return variance * np.where(lengths > 0, lengths**degree, 0) * angular / maths.pi

    shared = {"lengthscale": case.named(scales), "variance": variance}
    return [
        gpexp.RationalQuadratic(order, **shared),
        gpexp.Periodic(period, **shared),
        gpexp.Polynomial(degree + 1, offset=offset, **shared),
        gpexp.ArcCosine(degree, offset=offset, **shared),
    ][family], formula


class Precise:
    pi = +mp.pi
    exp, sin, cos, arccos = (
        np.vectorize(each, otypes=[object]) for each in (mp.exp, mp.sin, mp.cos, mp.acos)
    )


def gram(formula, X, Y):
    return formula(exact(X)[:, None], exact(Y)[None], Precise)


class Dense:
    """The posterior after all of X, by inverting K + σ²I."""

    def __init__(self, formula, X, noise):
        self.formula, self.X = formula, X
        matrix = mp.matrix(gram(formula, X, X).tolist()) + mp.mpf(noise) * mp.eye(len(X))
        self.whitener = np.array((mp.cholesky(matrix) ** -1).tolist(), dtype=object)
        self.entropic = float(mp.log(mp.det(matrix / noise)) / 2)

    def variances(self, at):
        gains = ((gram(self.formula, at, self.X) @ self.whitener.T) ** 2).sum(axis=1)
        return (self.formula(exact(at), exact(at), Precise) - gains).astype(float)

    def generalization(self, case):
        """With its own error."""
        if case.law == "points":
            return self.variances(case.rows).mean(), 0.0

        def variance(steps):
            at, X = steps.astype(np.longdouble) + case.centre, self.X.astype(np.longdouble)
            gains = (self.formula(at[:, None], X[None], np) @ self.whitener.astype(float).T) ** 2
            return self.formula(at, at, np) - gains.sum(axis=1)

        return truth.mean(case, variance, np.vstack([self.X, 0 * self.X[:1]]) - case.centre)
