"""`gpexp.exponent`, against laws that are known."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from support import ROOT

import gpexp

SIZES = np.array([10, 20, 30, 50, 100, 300, 1000])


def errors(rng, runs, draws, scatter, correlation):
    """Lognormal about 3/√n, the more so the smaller n is."""
    z = rng.normal(size=(runs, draws, len(SIZES)))
    z = np.sqrt(correlation) * rng.normal(size=(runs, draws, 1)) + np.sqrt(1 - correlation) * z
    sd = scatter * (SIZES / 10) ** -0.2
    return xr.DataArray(3 * SIZES**-0.5 * np.exp(sd * z - sd**2 / 2), {"n": SIZES}, ("run", "draw", "n"))


@pytest.mark.parametrize(
    ("draws", "scatter", "correlation", "level", "failing"),
    [(3, 0.1, 0, 0.95, 0), (10, 0.3, 0.9, 0.95, 0), (100, 0.6, 0.5, 0.8, 0), (40, 0.3, 0.5, 0.95, 0.3)],
)
def test_the_interval_covers_the_true_exponent_as_often_as_it_says(
    draws, scatter, correlation, level, failing
):
    rng, runs = np.random.default_rng(draws), 2000
    values = errors(rng, runs, draws, scatter, correlation)
    fit = gpexp.exponent(values.where(rng.random(values.shape) >= failing), level=level)
    covered = ((fit.interval_low < -0.5) & (fit.interval_high > -0.5)).mean()
    assert abs(covered - level) < 4 * np.sqrt(level * (1 - level) / runs)


def test_sizes_that_are_even_in_the_logarithm_give_the_ordinary_slope():
    n = 2 ** np.arange(8)
    values = xr.DataArray(np.random.default_rng(0).uniform(1, 2, (5, 8)) / n, {"n": n}, ("repeat", "n"))
    fit = gpexp.exponent(values.isel(n=slice(None, None, -1)), n=slice(4, 64))
    assert fit.exponent == pytest.approx(
        stats.linregress(np.log(n[2:7]), np.log(values.mean("repeat")[2:7])).slope
    )


def test_what_has_no_draws_has_no_interval_and_what_is_not_positive_no_exponent():
    fit = gpexp.exponent(xr.DataArray([SIZES**2.0, 0 * SIZES], {"n": SIZES}, ("case", "n")))
    np.testing.assert_allclose(fit.exponent, [2, np.nan])
    assert fit.interval_low.isnull().all()


def test_a_studys_mse_has_an_interval_from_its_trials():
    study = gpexp.open_results(ROOT / "tests/data/format1/orthant.nc").sel(estimator="integ").squeeze()
    fit = gpexp.exponent(study, dimension=slice(None))
    assert fit.exponent == pytest.approx(np.log10(study.mse[1] / study.mse[0]))
    assert fit.interval_low < fit.exponent < fit.interval_high


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"n": slice(2000, None)}, "two or more values of n"),
        ({"n": 10}, "two or more values of n"),
        ({"size": slice(None)}, "no axis of numbers called size; name one of n="),
        ({"y": "b"}, "one of a"),
        ({"level": 95}, "between 0 and 1"),
    ],
)
def test_refusals(arguments, text):
    with pytest.raises(ValueError, match=text):
        gpexp.exponent(xr.Dataset({"a": ("n", 1 / SIZES)}, {"n": SIZES}), **arguments)
