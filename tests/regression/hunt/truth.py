"""What the answers should be, at unit variance. Nothing here uses gpexp."""

import itertools
from functools import cache

import mpmath
import numpy as np
from scipy import special, stats

mp = mpmath.mp.clone()
mp.dps = 50
exact = np.vectorize(mp.mpf, otypes=[object])


@cache
def _correlation(family, order, r_squared):
    if family == "rbf" or not r_squared:
        return mp.exp(-r_squared / 2)
    order = mp.mpf(order)
    if family == "quadratic":
        return (1 + r_squared / (2 * order)) ** -order
    z = mp.sqrt(2 * order * r_squared)
    return 2 * (z / 2) ** order * mp.besselk(order, z) / mp.gamma(order) if z < 500 + 4 * order else mp.zero


def gram(case, X, Y):
    r_squared = (((exact(X)[:, None] - exact(Y)) / exact(case.scales)) ** 2).sum(axis=2) * mp.mpf(case.rate)
    return np.array([[_correlation(case.family, case.order, each) for each in row] for row in r_squared])


def quick_correlation(case, steps, family=None, order=None):
    """In double precision, for the many nodes of a quadrature. Steps are along the last axis."""
    family, order = family or case.family, order or case.order
    r_squared = np.sum((steps / case.scales) ** 2, axis=-1) * case.rate
    if family == "rbf":
        return np.exp(-r_squared / 2)
    if family == "quadratic":
        return np.exp(-order * np.log1p(r_squared / (2 * order)))
    z = np.sqrt(2 * order * r_squared).clip(1e-150, 1e4)
    with np.errstate(all="ignore"):
        values = 2 * (z / 2) ** order / special.gamma(order) * special.kv(order, z)
        series = 1 - z**2 / (4 * (order - 1)) * (1 - z**2 / (8 * (order - 2)))  # where K overflows
    return np.where(np.isfinite(values), values, np.where(z < 1, series, 0))


def _array(matrix):
    return np.array(matrix.tolist(), dtype=object)


class Dense:
    """The posterior after all of X, by inverting K + σ²I."""

    def __init__(self, case, X):
        self.case, self.X, noise = case, X, mp.mpf(case.noise)
        self.matrix = mp.matrix(gram(case, X, X).tolist()) + noise * mp.eye(len(X))
        self.inverse = _array(self.matrix**-1)
        self.training = float(self._variances(X).mean())
        self.entropic = float(mp.log(mp.det(self.matrix / noise)) / 2)
        self.last_step = float(1 / self.inverse[-1, -1] - noise)

    def _variances(self, at):
        k = gram(self.case, at, self.X)
        return 1 - (k @ self.inverse * k).sum(axis=1)

    def variances(self, at):
        return self._variances(at).astype(float)

    def generalization(self):
        """With its own error."""
        case = self.case
        if case.law == "points":
            return self.variances(case.rows).mean(), 0.0
        if case.family == "rbf":
            return float(1 - (self.inverse * _rbf_overlap(case, self.X)).sum()), 0.0
        whitener = _array(mp.cholesky(self.matrix) ** -1)
        head = whitener.astype(float)
        whitener = head.astype(np.longdouble) + (whitener - exact(head)).astype(float)
        X = self.X - case.centre

        def variance(nodes):
            return 1 - np.sum((quick_correlation(case, nodes[:, None] - X) @ whitener.T) ** 2, axis=1)

        value, error = mean(case, variance, X)
        return value, error + 1e-13 * len(X)


def wrong_model(case, X, at, noise, other=None, function=None):
    """The mean squared error at each point, of a function or of those of another case's kernel."""
    weights = gram(case, at, X) @ Dense(case, X).inverse
    errors = mp.mpf(noise) * (weights**2).sum(axis=1)
    if other is None:
        return (errors + (weights @ exact(function(X)) - exact(function(at))) ** 2).astype(float)
    excess = (weights * (weights @ gram(other, X, X) - 2 * gram(other, at, X))).sum(axis=1)
    return (errors + mp.mpf(other.variance) * (1 + excess)).astype(float)


def wrong_model_approximations(case, n, noise, other=None, function=None):
    """On the user's points, by dense inverses and plain iteration."""
    rows, K = case.rows, gram(case, case.rows, case.rows).astype(float)
    C = (
        np.outer(*[function(rows)] * 2)
        if other is None
        else other.variance * gram(other, rows, rows).astype(float)
    )
    count, identity = len(rows), np.eye(len(rows))
    kappa, variances = 1.0 + case.noise, np.ones(count)
    for _ in range(20_000):
        missed, before = np.linalg.inv(identity + K / count / kappa), (kappa, *variances)
        kappa = (case.noise + np.trace(missed @ K) / count) / n
        B = np.linalg.inv(identity + K * n / count / (case.noise + variances))
        variances = np.diag(B @ K)
        if np.allclose(before, (kappa, *variances), rtol=1e-8, atol=0):
            break
    gamma = np.sum((identity - missed) ** 2) / n
    A = n / count * (B @ K / (case.noise + variances)) ** 2
    return {
        "eigenvalue": (np.trace(missed @ C @ missed) / count + noise * gamma) / (1 - gamma),
        "pointwise": np.linalg.solve(identity - A, np.diag(B @ C @ B.T) + noise * A.sum(axis=1)).mean(),
    }


def _rbf_overlap(case, X):
    """∫ k(xᵢ, x) k(x, xⱼ) p(x) dx: a product of two bells is one bell, about their midpoint."""
    scales = exact(case.scales)
    X = exact(X) / scales
    if case.law == "uniform":
        low, high = (exact(limit) / scales for limit in case.limits)

        def bell(middle):
            parts = zip(low - middle, high - middle, strict=True)
            return mp.fprod(mp.sqrt(mp.pi) / 2 * (mp.erf(b) - mp.erf(a)) / (b - a) for a, b in parts)
    else:
        root = exact(case.root) / scales
        spread = mp.eye(case.dimension) + 2 * mp.matrix((root.T @ root).tolist())
        inverse, height = _array(spread**-1), 1 / mp.sqrt(mp.det(spread))

        def bell(middle):
            offset = middle - exact(case.centre) / scales
            return height * mp.exp(-offset @ inverse @ offset)

    return np.array([[mp.exp(-((a - b) @ (a - b)) / 4) * bell((a + b) / 2) for a in X] for b in X])


def _line_rule(edges, count, density):
    roots, weights = special.roots_legendre(count)
    half = np.diff(edges)[:, None] / 2
    nodes = (edges[:-1, None] + half * (1 + roots)).ravel()
    return nodes, (half * weights).ravel() * density(nodes)


def _line(case):
    """The unit of the one input, how many of them its law reaches, and its density."""
    if case.law == "normal":
        return abs(case.root.item()), 10, stats.norm.pdf
    return case.root.item(), 1, lambda z: 0.5


def mean(case, function, kinks, *, of_pairs=False):
    """Of a function of x − centre, or of the difference of two inputs; with its error."""
    if case.dimension == 1:
        unit, reach, density = _line(case)
        if of_pairs:
            reach *= 2
            density = stats.norm(0, 2**0.5).pdf if case.law == "normal" else stats.triang(0.5, -2, 4).pdf
        graded = np.outer([-1, 1], 2.0 ** np.arange(-36, 5)).ravel()
        edges = np.r_[
            np.linspace(-reach, reach, 41), (np.unique(kinks)[:, None] / unit + [0, *graded]).ravel()
        ]
        rules = (_line_rule(np.unique(edges.clip(-reach, reach)), count, density) for count in (8, 12))
        coarse, fine = (float(function(unit * nodes[:, None]) @ masses) for nodes, masses in rules)
        return fine, abs(fine - coarse)
    means = []
    for _ in range(8):
        unit = stats.qmc.Sobol(case.dimension * (1 + of_pairs), rng=case.rng).random(2048) + 2.0**-31
        z, masses = 2 * unit - 1, None
        if case.law == "normal":  # from a wider law, since a small variance has its mean in the tails
            width = 1 + 1 / unit.shape[1]
            z = width * special.ndtri(unit)
            masses = np.exp(-0.5 * (1 - width**-2) * np.sum(z**2, axis=1))
        z = z[:, : case.dimension] - z[:, case.dimension :] if of_pairs else z
        means.append(float(np.average(function(z @ case.root), weights=masses)))
    # The second term is for a dip or a peak so narrow that no node falls in it.
    return np.mean(means), 6 * stats.sem(means) + 5e-4 * (1 if of_pairs else np.mean(means))


def mean_after_one_point(case):
    """1 − E k(x, x′)²/(1 + σ²), with its error."""
    if case.law == "points":
        return float(1 - (gram(case, case.rows, case.rows) ** 2).mean() / (1 + mp.mpf(case.noise))), 0.0
    square, error = mean(case, lambda steps: quick_correlation(case, steps) ** 2, [0], of_pairs=True)
    return 1 - square / (1 + case.noise), error + 1e-13


def eigenpairs(case):
    """Under the user's points: the eigenvalues, and the function that gives λₖφₖ(x)² for each row x."""
    rows, counts = np.unique(case.rows, axis=0, return_counts=True)
    roots = np.array([mp.sqrt(mp.mpf(int(count)) / len(case.rows)) for count in counts])
    values, vectors = mp.eigsy(mp.matrix((roots[:, None] * gram(case, rows, rows) * roots).tolist()))
    values, vectors = _array(values).ravel(), _array(vectors)
    values, vectors = values[values > 1e-40], vectors[:, values > 1e-40]
    return values.astype(float), lambda X: ((gram(case, X, rows) * roots @ vectors) ** 2 / values).astype(
        float
    )


def line_eigenvalues(case, panels):
    """Under a law on a line, by Nyström's method on Gauss–Legendre panels."""
    unit, reach, density = _line(case)
    nodes, masses = _line_rule(np.linspace(-1, 1, panels + 1) * min(reach, 8), 8, density)
    matrix = quick_correlation(case, unit * (nodes[:, None] - nodes)[..., None])
    return np.linalg.eigvalsh(np.sqrt(masses[:, None] * masses) * matrix).clip(0)


def mean_over_all_designs(case, n, family=None, order=None):
    """The error of n draws from the user's few points, by listing how often each may be drawn.

    With another kernel, it is the error of the case's predictions of that kernel's functions.
    """
    rows, counts = np.unique(case.rows, axis=0, return_counts=True)
    masses, steps = counts / counts.sum(), rows[:, None] - rows
    model, true = quick_correlation(case, steps), quick_correlation(case, steps, family, order)
    bars = np.array(list(itertools.combinations(range(n + len(rows) - 1), len(rows) - 1)), dtype=int)
    drawn = np.diff(bars, prepend=-1, append=n + len(rows) - 1) - 1
    # The prediction is smoother @ (the mean of y at each point).
    precision = np.sqrt(drawn / case.noise)[:, None, :]
    inner = np.linalg.inv(np.eye(len(rows)) + precision.mT * model * precision)
    by_noise = (model * precision) @ inner
    missed = np.eye(len(rows)) - by_noise * precision
    errors = np.sum(missed @ true * missed, axis=2) + np.sum(by_noise**2, axis=2)
    return stats.multinomial(n, masses).pmf(drawn) @ errors @ masses


def pilot_evidence(nu, X, y, rng):
    """The log of the likelihood's mean over the stated prior, and its error."""
    n, dimension = X.shape
    z = special.ndtri(stats.qmc.Sobol(dimension + 3, rng=rng).random(2**15) + 2.0**-31)
    scales = X.std(axis=0) * 2 * dimension**0.5 * np.exp(z[:, :1] + 0.6 * z[:, 1:-2])
    variance = y.var() * np.exp(1.5 * z[:, -2:-1])
    noise = y.var() * z[:, -1:] ** 2 / 2 / variance + 1e-9  # a gamma law of shape ½, and the jitter
    r = np.sqrt(np.einsum("ijd,sd->sij", (X[:, None] - X) ** 2, scales**-2))
    matrices = {0.5: np.exp(-r), 1.5: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r), np.inf: np.exp(-(r**2) / 2)}[
        nu
    ]
    contrasts = np.linalg.svd(np.ones((n, 1)))[0][:, 1:]  # what is left of y once a constant is unknown
    values, vectors = np.linalg.eigh(contrasts.T @ matrices @ contrasts)
    spread = np.sqrt(variance * (values.clip(0) + noise))
    logs = stats.norm.logpdf((y - y.mean()) @ contrasts @ vectors, 0, spread).sum(axis=1)
    error = np.linalg.norm(special.softmax(logs))
    return special.logsumexp(logs) - np.log(len(logs)) - np.log(n) / 2, error
