import numpy as np
import pytest
from quick import sample
from scipy import stats
from support import kernel_of, reference, row_id

import gpexp
from gpexp.regression.spectra.spectrum import spectrum
from gpexp.regression.weights import Gaussian


@pytest.mark.parametrize("row", reference("error_bounds"), ids=row_id)
def test_reference_values(row):
    options = {key: row[key] for key in ("noise_variance", "dimension")}
    bounds = gpexp.error_bounds(kernel_of(row), [row["n"]], **options).isel(n=0)
    tolerance = 1e-10 if row["kernel"] == "rbf" else 1e-4 + 2 * row["grid_change"] / row["error_bound"]
    assert bounds.generalization_lower_bound.item() == pytest.approx(row["error_bound"], rel=tolerance)
    assert bounds.training_upper_bound == bounds.generalization_lower_bound
    assert bounds.discretization_error < 1e-3 * row["error_bound"]


@pytest.mark.parametrize(
    ("kernel", "noise"),
    sample(
        [
            (gpexp.RBF(0.3, variance=2), 0.01),
            (gpexp.Matern(0.5), 0.1),
            (gpexp.Matern(1.2, lengthscale=0.2), 0.01),
        ],
        0,
    ),
)
def test_against_nystrom_in_input_space(kernel, noise):
    x = np.arange(0.002, 6, 0.004)  # half of the line, for the even and then the odd eigenfunctions
    root = np.sqrt(stats.norm.pdf(x) * 0.004)
    halves = [kernel(x) + sign * kernel(x, -x) for sign in (1, -1)]
    eigenvalues = np.linalg.eigvalsh(root[:, None] * halves * root).ravel()
    bounds = gpexp.error_bounds(kernel, [100], noise_variance=noise).isel(n=0)
    t = 100 / noise
    assert bounds.training_upper_bound == pytest.approx(np.sum(eigenvalues / (1 + t * eigenvalues)), rel=0.01)
    assert bounds.entropic_upper_bound == pytest.approx(np.log1p(t * eigenvalues).sum() / 2, rel=0.01)


@pytest.mark.parametrize(
    ("dimension", "lengthscale"), sample([(1, 0.1), (2, 0.1), (3, 1), (10, 3), (100, 10), (400, 30)], 0, 2)
)
def test_a_very_smooth_matern_has_the_bounds_of_rbf(dimension, lengthscale):
    options = {"sizes": [1, 30, 1000], "noise_variance": 0.01, "dimension": dimension}
    numerical = gpexp.error_bounds(gpexp.Matern(1e5, lengthscale=lengthscale), **options)
    exact = gpexp.error_bounds(gpexp.RBF(lengthscale), **options)
    for name in ("generalization_lower_bound", "entropic_upper_bound"):
        np.testing.assert_allclose(numerical[name], exact[name], rtol=1e-3)


@pytest.mark.parametrize("dimension", sample([1, 2, 5, 40], 0, 2))
@pytest.mark.parametrize(("nu", "lengthscale"), [(0.1, 1), (0.5, 0.02), (2.5, 50)])
def test_the_first_two_moments_of_a_matern_spectrum(nu, lengthscale, dimension):
    """Σλ = k(0), and Σλ² is the mean of k² over pairs of points, whose distance is √2 times a chi."""
    kernel = gpexp.Matern(nu, lengthscale=lengthscale)
    levels = spectrum(gpexp.Matern(nu), Gaussian((1 / lengthscale,) * dimension))
    r = np.geomspace(1e-9, 15, 20001)
    second = np.trapezoid(kernel([0], 2**0.5 * r)[0] ** 2 * stats.chi.pdf(r, dimension), r)
    assert levels.shares.sum() == pytest.approx(1, abs=1e-4)
    assert levels.shares @ levels.eigenvalues == pytest.approx(second, rel=3e-3, abs=1e-15)


@pytest.mark.parametrize("dimension", sample([1, 2, 5], 1))
@pytest.mark.parametrize("lengthscale", [0.1, 1])
def test_the_roughest_kernel_meets_one_percent_at_small_noise(dimension, lengthscale):
    kernel = gpexp.Matern(0.5, lengthscale=lengthscale)
    bounds = gpexp.error_bounds(kernel, [1000], noise_variance=0.01, dimension=dimension)
    assert 0 < bounds.discretization_error < 0.01 * bounds.generalization_lower_bound


def test_extreme_sizes_and_dimensions_stay_finite():
    bounds = gpexp.error_bounds(gpexp.RBF(20), [0, 1e9], noise_variance=0.1, dimension=1000)
    assert bounds.generalization_lower_bound[0] == pytest.approx(1)
    assert 0 < bounds.generalization_lower_bound[1] < 1
    assert np.isfinite(bounds.entropic_upper_bound).all()


@pytest.mark.parametrize(
    ("sizes", "text"),
    [([], "not empty"), ([1.5], "whole number"), ([-1], "at least 0"), ([[1]], "flat list")],
)
def test_bad_sizes_are_named(sizes, text):
    with pytest.raises(ValueError, match=text):
        gpexp.error_bounds(gpexp.RBF(), sizes, noise_variance=1)
