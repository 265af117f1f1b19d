"""The fits of docs/likelihoods.md, beside routes that share no code with them."""

import doctest
import re

import numpy as np
import pytest
from scipy import optimize, special, stats
from support import ROOT

PAGE = (ROOT / "docs" / "likelihoods.md").read_text()
Z, WEIGHTS = special.roots_hermitenorm(40)


@pytest.fixture(scope="module")
def page():
    names = {}
    for example in doctest.DocTestParser().get_examples(PAGE.replace("```", "")):
        exec(example.source, names)
    return names


def by_gauss_hermite(page, theta):
    signs = np.isinf(page["upper"]) * 1.0 - np.isinf(page["lower"])
    latent = page["X"] @ theta[:3] + theta[3] * Z[:, None, None]
    chances = np.where(signs, special.ndtr(signs * latent), 1).prod(axis=2)
    return np.log(WEIGHTS @ chances / WEIGHTS.sum()).sum()


def test_the_panel_s_estimates_and_errors_are_those_of_gauss_hermite(page):
    def slope(theta):
        return optimize.approx_fprime(theta, lambda theta: -by_gauss_hermite(page, theta), 1e-6)

    best = optimize.minimize(lambda theta: -by_gauss_hermite(page, theta), [0, 0, 0, 1])
    errors = np.sqrt(np.diag(np.linalg.inv(optimize.approx_fprime(best.x, slope, 1e-4))))
    assert page["panel"].success
    assert page["panel"].x == pytest.approx(best.x, abs=2e-3)
    assert page["errors"] == pytest.approx(errors, rel=5e-3)
    assert page["panel"].fun == pytest.approx(best.fun, abs=5e-3)


def test_the_multinomial_likelihood_is_scipy_s(page):
    theta, root, total = page["choice"].x, np.eye(4, 3), 0
    root[page["free"]] = theta[5:]
    for A, mean in zip(page["leads"], page["Z"] @ theta[:5], strict=True):
        total += stats.multivariate_normal(cov=A @ root @ root.T @ A.T, seed=0).logcdf(A @ mean)
    assert page["choice"].success
    assert -page["choice"].fun == pytest.approx(total, abs=5e-3)


@pytest.mark.slow
def test_numpyro_finds_the_posterior_of_importance_sampling(page):
    pytest.importorskip("numpyro")
    exec(re.search(r"```py\n(.*?)```", PAGE, re.DOTALL)[1], page)
    found = np.c_[page["draws"]["effects"], page["draws"]["deviation"]]
    proposal = stats.multivariate_t(page["panel"].x, np.diag(page["errors"] ** 2), df=5, seed=0)
    thetas = (draws := proposal.rvs(8000))[draws[:, 3] > 0]
    prior = stats.norm.logpdf(thetas, scale=[2, 2, 2, 1]).sum(axis=1)
    weights = special.softmax(
        [by_gauss_hermite(page, theta) for theta in thetas] + prior - proposal.logpdf(thetas)
    )
    mean = weights @ thetas
    deviation = np.sqrt(weights @ (thetas - mean) ** 2)
    assert (abs(found.mean(axis=0) - mean) < 0.4 * deviation).all()  # four errors of 100 effective draws
    assert found.std(axis=0) == pytest.approx(deviation, rel=0.3)
    assert round(mean[1], 1) == -0.6
