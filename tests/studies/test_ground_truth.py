import numpy as np
import pytest
from scipy import stats

import gpexp
from gpexp.orthant import problems


def test_the_ground_truth_is_a_ratio_of_orthant_probabilities():
    i = np.arange(1.0, 7)
    signs, kernel = np.r_[problems.markov_labels(i), 1], gpexp.Matern(0.5, lengthscale=2, variance=25)
    for gap, predicted in enumerate(problems.markov_predictions(6), 1):
        cov = np.eye(7) + np.outer(signs, signs) * kernel(np.r_[i, gap + 0.5] / 10)
        joint, evidence = (
            stats.multivariate_normal(cov=cov[:n, :n], seed=0).cdf(np.zeros(n)) for n in (7, 6)
        )
        assert predicted == pytest.approx(joint / evidence, abs=2e-3)
