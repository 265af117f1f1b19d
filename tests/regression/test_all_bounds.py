"""Eqs. 11–16 and the upper bound: that they hold, and that they are the paper's."""

import math

import numpy as np
import pytest
from quick import sample
from scipy import special, stats

import gpexp

SIDES = {"training": ("upper", 1), "generalization": ("lower", -1), "entropic": ("upper", 1)}
LAWS = {
    "normal": lambda d: gpexp.Normal(0.2, 0.5 * np.eye(d) + 0.4),
    "uniform": lambda d: gpexp.Uniform(-2, 1 + np.arange(d)),
    "points": lambda d: np.random.default_rng(0).normal(size=(60, d)),
}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize(
    ("nu", "dimension"),
    sample([(None, 1), (None, 3), (0.5, 1), (2.5, 2)], 0),
)
def test_the_bounds_hold_on_every_design(law, nu, dimension):
    rng, inputs = np.random.default_rng(dimension), LAWS[law](dimension)
    options = {"lengthscale": 0.7 + np.arange(dimension), "variance": 2.5}
    kernel = gpexp.Matern(nu, **options) if nu else gpexp.RBF(**options)
    scatter = rng.uniform(-3, 3, (40, dimension))
    clustered, repeated = scatter[np.arange(40) % 3] * 0.99 + 1e-3 * scatter, scatter[[0] * 30 + [1] * 10]
    for X, noise in ((scatter, 1e-4), (clustered, 0.1), (repeated, 30), (np.sign(scatter) * 3, 1)):
        errors = gpexp.bayes_errors(kernel, X, noise_variance=noise, inputs=inputs)
        bounds = gpexp.design_bounds(
            kernel, X, noise_variance=noise, inputs=inputs, region=gpexp.Uniform(-3, 3)
        )
        for name, (side, sign) in SIDES.items():
            own, region = (bounds[f"{prefix}_{name}_{side}_bound"] for prefix in ("design", "region"))
            allowed = errors.integration_error + bounds.discretization_error * bool(nu) if sign < 0 else 0
            assert (sign * (own - errors[f"{name}_error"]) >= -allowed - 1e-12 * own).all()
            assert (sign * (region - own) >= -1e-12 * own).all()


def eigenpairs(x, count=60):
    """RBF(1) under N(0, 1), from raw Hermite polynomials (Zhu et al. 1997)."""
    k, c = np.arange(count)[:, None], math.sqrt(5) / 4
    norms = np.sqrt(2.0**k * special.factorial(k) / math.sqrt(4 * c))
    functions = np.exp(-(c - 0.25) * x**2) * special.eval_hermite(k, math.sqrt(2 * c) * x) / norms
    return math.sqrt(0.5 / (0.75 + c)) * (0.5 / (0.75 + c)) ** k[:, 0], functions


def by_the_paper(eigenvalues, diagonal, n, noise):
    loads = eigenvalues * diagonal
    return [
        noise / n * np.sum(loads / (noise + loads)),
        np.sum(noise * eigenvalues / (noise + loads)),
        np.log1p(loads / noise).sum() / 2,
    ]


@pytest.mark.parametrize(("kernel", "tolerance"), sample([(gpexp.RBF(), 1e-5), (gpexp.Matern(1e6), 1e-3)], 0))
def test_the_values_are_those_of_eqs_11_to_16(kernel, tolerance):
    def values(bounds, prefix=""):
        return [bounds[f"{prefix}{name}_{side}_bound"][-1] for name, (side, _) in SIDES.items()]

    X, line = np.random.default_rng(0).uniform(-2, 3, 25), np.linspace(-2, 3, 20001)
    eigenvalues, functions = eigenpairs(X)
    bounds = gpexp.design_bounds(kernel, X, noise_variance=0.1, region=gpexp.Uniform(-2, 3))
    for prefix, diagonal in (
        ("design_", np.sum(functions**2, axis=1)),
        ("region_", 25 * np.max(eigenpairs(line)[1] ** 2, axis=1)),
    ):
        np.testing.assert_allclose(
            values(bounds, prefix), by_the_paper(eigenvalues, diagonal, 25, 0.1), tolerance
        )

    line = np.linspace(-8, 8, 4001)
    u = np.trapezoid(eigenpairs(line)[1] ** 2 * stats.norm.pdf(line, 0.5, 0.6), line)
    bounds = gpexp.error_bounds(kernel, [200], noise_variance=0.1, training_inputs=gpexp.Normal(0.5, 0.36))
    np.testing.assert_allclose(values(bounds), by_the_paper(eigenvalues, 200 * u, 200, 0.1), tolerance)


@pytest.mark.parametrize("kernel", [gpexp.RBF(0.7, variance=3), gpexp.Matern(1.5, variance=3)], ids=repr)
@pytest.mark.parametrize(
    "training",
    [
        None,
        gpexp.Normal(1, 0.1),
        gpexp.Uniform(-6, 6),
        np.array([-1.0, 0.3, 0.3, 2]),
        gpexp.Autoregressive(0.95),
        gpexp.Autoregressive(-0.5, marginal=gpexp.Uniform(0, 1)),
        gpexp.LatinHypercube(),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_the_average_bounds_hold(kernel, training):
    options = {"noise_variance": 0.5, "training_inputs": training, "sizes": [1, 4, 30]}
    curve = gpexp.learning_curve(kernel, 30, draws=60, **options)
    for name, (side, sign) in SIDES.items():
        errors = curve[f"{name}_error"]
        margin = 3 * errors.std("draw") / math.sqrt(60)
        assert (sign * (curve[f"{name}_{side}_bound"] - errors.mean("draw")) >= -margin).all()
    assert ("generalization_upper_bound" in curve) == (training is None)


@pytest.mark.parametrize("noise", [1e-3, 0.1, 10])
@pytest.mark.parametrize("nu", [0.5, np.inf])
def test_the_upper_bound_holds_for_the_exact_mean_over_all_designs(nu, noise):
    """With four possible inputs, every design of up to three points can be listed."""
    kernel, places = gpexp.RBF() if nu == np.inf else gpexp.Matern(nu), np.array([0, 0.3, 1.5, 4])
    options = {"noise_variance": noise, "inputs": places}
    every = [gpexp.bayes_errors(kernel, places[list(index)], **options) for index in np.ndindex(4, 4, 4)]
    exact = np.mean([errors.generalization_error for errors in every], axis=0)
    bounds = gpexp.error_bounds(kernel, [1, 2, 3], **options)
    assert (bounds.generalization_lower_bound < exact).all()
    assert bounds.generalization_upper_bound[0].item() == pytest.approx(exact[0], rel=1e-12)
    assert (exact[1:] < bounds.generalization_upper_bound[1:]).all()


def test_the_region_bounds_in_two_dimensions_take_the_supremum_along_each_axis():
    eigenvalues, functions = eigenpairs(np.linspace(-2, 3, 20001))
    suprema = np.max(functions**2, axis=1)
    expected = by_the_paper(np.outer(eigenvalues, eigenvalues), 2 * np.outer(suprema, suprema), 2, 0.1)
    bounds = gpexp.design_bounds(gpexp.RBF(), np.eye(2), noise_variance=0.1, region=gpexp.Uniform(-2, 3))
    found = [bounds[f"region_{name}_{side}_bound"][-1] for name, (side, _) in SIDES.items()]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_the_lower_bound_holds_for_a_design_finer_than_the_eigenfunctions_resolve():
    """Without noise, the exponential kernel leaves an error of g/3 on a grid of step g."""
    X, options = (
        np.linspace(0, 1, 1001),
        {"noise_variance": 1e-8, "inputs": gpexp.Uniform(0, 1), "sizes": 1001},
    )
    assert (
        0 < gpexp.design_bounds(gpexp.Matern(0.5), X, **options).design_generalization_lower_bound < 1e-3 / 3
    )


def test_a_design_must_lie_in_its_region():
    with pytest.raises(ValueError, match="row 1 of X lies outside the region"):
        gpexp.design_bounds(gpexp.RBF(), [0, 2], noise_variance=1, region=gpexp.Uniform(-1, 1))
