"""A short run of the hunt. benchmarks/regression_hunt.py runs it at length, from any seed."""

import pytest
from regression.hunt.trials import run

COUNTS = {
    "kernels": 40,
    "pointwise_error": 20,
    "bayes_errors": 50,
    "any_kernel": 15,
    "many_repeats": 6,
    "state_space": 20,
    "learning_curve": 3,
    "wrong_model": 20,
    "held_out_error": 12,
    "wrong_model_approximations": 10,
    "design_bounds": 4,
    "error_bounds": 8,
    "shifted_bounds": 5,
    "error_approximations": 15,
    "sample_size": 12,
    "sample_size_from_pilot": 1,
    "periodic_errors": 6,
    "periodic_spectrum": 2,
    "periodic_design": 1,
    "fine_detail": 4,
    "own_law": 4,
    "undrawn_rows": 20,
}


@pytest.mark.parametrize("times", [1, pytest.param(6, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", COUNTS)
def test_random_problems_against_dense_solves(name, times):
    judged = [run(name, times, index) for index in range(times * COUNTS[name])]
    assert sum(judged) >= 0.75 * len(judged)


def test_correlated_inputs_in_three_dimensions():
    """In two, the matrix of principal axes is often its own transpose."""
    assert all(
        run("bayes_errors", 0, index, family="rbf", law="normal", dimensions=[3]) for index in range(8)
    )
