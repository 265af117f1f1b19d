import numpy as np
import pytest
from box_hunt import truths
from scipy import stats
from support import reference, row_id

from gpexp.orthant import problems


@pytest.mark.parametrize("row", reference("orthants"), ids=row_id)
def test_reference_values(row):
    exact = problems.log_probabilities(row["problem"], int(row["dimension"]))[-1]
    assert exact == pytest.approx(row["log_probability"], rel=1e-8)


@pytest.mark.parametrize("problem", problems.PROBLEMS)
def test_each_answer_belongs_to_its_matrix(problem):
    matrix, exact = problems.covariance(problem, 30), problems.log_probabilities(problem, 30)
    lower, upper = problems.PROBLEMS[problem].limits
    for size in (2, 5):
        law = stats.multivariate_normal(cov=matrix[:size, :size], seed=0, abseps=1e-6)
        peer = law.cdf(np.full(size, upper), lower_limit=np.full(size, lower))
        assert np.exp(exact[size - 1]) == pytest.approx(peer, abs=2e-5)


def test_the_stand_in_has_the_answer_of_the_slides():
    assert round(problems.log_probabilities("alternating", 20)[-1], 4) == -16.8587


def test_near_one_against_a_second_quadrature():
    with np.errstate(all="ignore"):
        exact, _ = truths.factors(np.full((200, 1), 0.9**0.5), np.full(200, -5.0), np.full(200, 5.0))
    assert problems.log_probabilities("near_one", 200)[-1] == pytest.approx(exact, rel=1e-7)


def test_singular_against_counting():
    matrix, exact = problems.covariance("singular", 13), problems.log_probabilities("singular", 13)
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(13), matrix, 400_000, method="eigh")
    assert np.linalg.matrix_rank(matrix) == 7
    shares = np.logical_and.accumulate(draws > 0, axis=1).mean(axis=0)
    np.testing.assert_allclose(shares, np.exp(exact), rtol=4 / np.sqrt(400_000 * shares[-1]))
