"""Randomly drawn problems: probabilities beside quadrature, and the kernel search beside a grid."""

import numpy as np
import pytest
from classification.hunt import posteriors
from scipy.special import ndtr

import gpexp


@pytest.mark.parametrize(("family", "count"), [("few_sites", 8), ("chain", 12), ("line", 8)])
def test_separable_and_repeated_labels(family, count):
    truth, found, error = np.hstack([posteriors.beside_quadrature(family, seed) for seed in range(count)])
    scores = abs(found - truth) / error
    assert scores.max() < 6  # from 16 groups, one in a thousand is beyond 4
    assert np.mean(scores > 2) < 0.15
    assert (error < 0.3 * truth)[truth > 1e-4].all()
    np.testing.assert_allclose(found[truth > 1e-4], truth[truth > 1e-4], rtol=0.5)


@pytest.mark.parametrize(("repeats", "samples"), [(1, None), (1, 2**17), (10, None)])
def test_a_row_that_was_seen_often_to_relative_accuracy(repeats, samples):
    sites, counts = np.array([[0.088], [0.394], [0.728]]), repeats * np.array([[25, 0], [0, 8], [0, 1]])
    model = gpexp.GPClassifier(samples=samples, random_state=0)
    model.fit(*posteriors.Problem(None, sites, counts).rows())
    truth = posteriors.on_a_grid(posteriors.Problem(model.kernel_, sites, counts))[0, 1]
    found, error = model._models[0].ask("probability_and_error", sites[:1])[:, 0]
    assert truth < 1e-4
    assert abs(found - truth) < 4 * error < (0.2 if samples else 0.6) * truth


def test_a_far_quantile_stays_on_its_side_of_the_labels():
    """One point with 20 positive labels, under a prior that is flat near them."""
    model = gpexp.GPClassifier(gpexp.RBF(variance=1e6), optimize=False, fit_intercept=False, random_state=0)
    model.fit([[0]] * 20 + [[99]], [1] * 20 + [0])
    quantile = 1e3 * np.sqrt(np.pi / 2) * 0.005
    assert model.predict_uncertainty([[0]], level=0.99).lower[0, 1] == pytest.approx(ndtr(quantile), abs=1e-3)
