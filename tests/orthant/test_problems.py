import numpy as np
import pytest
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
    for size in (2, 5):
        peer = stats.multivariate_normal(cov=matrix[:size, :size], seed=0, abseps=1e-6).cdf(np.zeros(size))
        assert np.exp(exact[size - 1]) == pytest.approx(peer, abs=2e-5)


def test_the_stand_in_has_the_answer_of_the_slides():
    assert round(problems.log_probabilities("alternating", 20)[-1], 4) == -16.8587
