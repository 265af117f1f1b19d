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
LONG = ("learning_curve", "periodic_design", "periodic_spectrum", "fine_detail", "sample_size_from_pilot")


@pytest.mark.parametrize("name", [name for name in COUNTS if name not in LONG])
def test_a_few_random_problems_against_dense_solves(name):
    assert sum(run(name, 1, index) for index in range(1 + COUNTS[name] // 5))


@pytest.mark.slow
@pytest.mark.parametrize("name", COUNTS)
def test_many_random_problems_against_dense_solves(name):
    judged = [run(name, 6, index) for index in range(6 * COUNTS[name])]
    assert sum(judged) >= 0.75 * len(judged)


def test_correlated_inputs_in_three_dimensions():
    """In two, the matrix of principal axes is often its own transpose."""
    assert all(
        run("bayes_errors", 0, index, family="rbf", law="normal", dimensions=[3]) for index in range(8)
    )
