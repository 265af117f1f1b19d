import numpy as np
import pytest
import xarray as xr

import gpexp


@pytest.mark.parametrize(("kernel", "dimension"), [(gpexp.RBF(0.3), 1), (gpexp.Matern(1.5), 2)])
def test_the_bounds_hold_for_the_means(kernel, dimension):
    curve = gpexp.learning_curve(kernel, 80, noise_variance=0.1, dimension=dimension, draws=40).mean("draw")
    assert (curve.training_error < curve.training_upper_bound).all()
    assert (curve.generalization_error > curve.generalization_lower_bound).all()
    assert (curve.entropic_error < curve.entropic_upper_bound).all()


def test_a_draw_depends_on_neither_n_nor_the_number_of_draws():
    long = gpexp.learning_curve(gpexp.RBF(), 50, noise_variance=0.1, dimension=2, draws=4, seed=3)
    short = gpexp.learning_curve(
        gpexp.RBF(), 20, noise_variance=0.1, dimension=2, draws=2, seed=3, sizes=[20, 5]
    )
    xr.testing.assert_allclose(short, long.sel(draw=[0, 1], n=[5, 20]), rtol=1e-10)
    assert len(np.unique(long.generalization_error.isel(n=-1))) == 4


def test_another_seed_gives_other_designs():
    first, second = (gpexp.learning_curve(gpexp.RBF(), 3, noise_variance=1, draws=2, seed=s) for s in (0, 1))
    assert not np.isin(first.generalization_error, second.generalization_error).any()


def test_a_curve_saved_by_the_user_opens_as_a_result(tmp_path):
    curve = gpexp.learning_curve(gpexp.RBF(), 5, noise_variance=1, draws=2)
    curve.to_netcdf(tmp_path / "curve.nc")
    xr.testing.assert_identical(gpexp.open_results(tmp_path / "curve.nc"), curve)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"n": 0}, "n must be at least 1"),
        ({"n": 10**7}, "would need"),
        ({"sizes": [11]}, "sizes must be at most 10"),
        ({"n": 301, "training_inputs": gpexp.LatinHypercube()}, "list at most 300 sizes"),
        ({"draws": 2.5}, "draws must be a whole number"),
        ({"seed": 2**63}, "seed must be at most"),
        ({"dimension": 0}, "dimension must be at least 1"),
    ],
)
def test_bad_arguments_are_named(arguments, text):
    with pytest.raises(ValueError, match=text):
        gpexp.learning_curve(gpexp.RBF(), **{"n": 10, "noise_variance": 1} | arguments)
