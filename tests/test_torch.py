import doctest
import math

import numpy as np
import pytest
from box_hunt import partly_seen

import gpexp

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow
INF = math.inf


def test_values_and_gradients_are_numpy_s():
    rng = np.random.default_rng(0)
    rows = [
        np.array(part) for part in zip(*(partly_seen.draw(rng, 6, False)[:4] for _ in range(12)), strict=True)
    ]
    found = gpexp.log_likelihood(*rows[:3], mean=rows[3], gradient=True, seed=3)
    tensors = [torch.tensor(part, requires_grad=True) for part in rows]
    values = gpexp.torch.log_likelihood(*tensors, seed=3)
    (values @ torch.arange(12.0).double()).backward()
    assert values.detach().numpy() == pytest.approx(found.value, rel=1e-12)
    for tensor, name in zip(tensors, ("cov", "lower", "upper", "mean"), strict=True):
        assert tensor.grad.numpy() == pytest.approx((getattr(found.gradient, name).T * range(12)).T, abs=1e-9)


def censored(cov, y, mean):
    """The first value is observed. The others are upper limits, but for one that is missing."""
    is_seen, is_missing = torch.arange(6) == 0, torch.eye(6, dtype=bool)[[5, 0]] & (torch.arange(6) > 0)
    lower, upper = torch.where(is_seen, y, -INF), torch.where(is_missing, INF, y)
    return gpexp.torch.log_likelihood(cov, lower, upper, mean)


@pytest.fixture
def arguments():
    rng = np.random.default_rng(1)
    parts = np.cov(rng.normal(size=(6, 30))), rng.normal(size=(2, 6)), rng.normal(size=6)
    return [torch.tensor(part, requires_grad=True) for part in parts]


def test_gradcheck(arguments):
    assert torch.autograd.gradcheck(censored, arguments, check_forward_ad=True)


def test_gradgradcheck(arguments):
    assert torch.autograd.gradgradcheck(censored, arguments, check_fwd_over_rev=True)


def test_the_function_transforms(arguments):
    cov, y, mean = (each.detach() for each in arguments)

    def total(mean):
        return censored(cov, y, mean).sum()

    means = torch.stack([mean, -mean])
    slopes = torch.stack([torch.autograd.functional.jacobian(total, each) for each in means])
    assert torch.allclose(torch.vmap(torch.func.grad(total))(means), slopes)
    assert torch.allclose(torch.func.grad(lambda means: torch.vmap(total)(means).sum())(means), slopes)
    assert torch.allclose(torch.func.hessian(total)(mean), torch.autograd.functional.hessian(total, mean))


def test_single_precision_stays_single():
    cov = (0.5 + 0.5 * torch.eye(3)).requires_grad_()
    value = gpexp.torch.log_likelihood(cov, np.zeros(3), INF)
    value.backward()
    assert value.dtype == cov.grad.dtype == torch.float32
    assert value.item() == pytest.approx(math.log(1 / 4))


def test_a_matrix_that_is_not_definite_gives_nan():
    covs = torch.tensor([[[1.0, 0], [0, 1]], [[1, 2], [2, 1]]], requires_grad=True)
    values = gpexp.torch.log_likelihood(covs, 0, INF)
    values.sum().backward()
    assert values.isnan().tolist() == covs.grad.isnan().all(dim=(1, 2)).tolist() == [False, True]


def test_the_example_prints_what_it_shows():
    assert doctest.testmod(gpexp.torch, extraglobs={"np": np}) == (0, 4)
