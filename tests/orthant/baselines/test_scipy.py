import numpy as np
import pytest

import gpexp
from gpexp.orthant import problems


@pytest.mark.parametrize("size", [1, 2, 3, 12])
@pytest.mark.parametrize("problem", ["random_walk", "near_one", "singular"])
def test_it_finds_known_answers(problem, size):
    box = problems.covariance(problem, size), *problems.PROBLEMS[problem].limits
    estimate = gpexp.box_probability(*box, method="scipy", samples=20_000, seed=0)
    assert estimate.log_probability == pytest.approx(problems.log_probabilities(problem, size)[-1], abs=0.02)
    assert estimate.status == "approximate"


def test_the_seed_fixes_it_and_samples_improve_it_however_small_p_is():
    def errors(samples):
        cov, exact = problems.covariance("up_down", 40), problems.log_probabilities("up_down", 40)[-1]
        runs = (gpexp.orthant_probability(cov, method="scipy", samples=samples, seed=s) for s in range(6))
        return np.array([run.log_probability for run in runs]) - exact

    few = errors(200)
    assert (few == errors(200)).all()
    assert np.linalg.norm(errors(20_000)) < np.linalg.norm(few) / 3


def test_an_underflow_is_a_failure():
    with pytest.warns(gpexp.AccuracyWarning, match="scipy gives the probability 0"):
        assert gpexp.box_probability(np.eye(4), 40, np.inf, method="scipy", seed=0).status == "failed"
