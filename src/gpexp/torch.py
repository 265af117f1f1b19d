"""`gpexp.log_likelihood` for PyTorch."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpexp.orthant.batch.differentiable import Call

__all__ = ["log_likelihood"]


def log_likelihood(
    cov: Any,
    lower: Any,
    upper: Any,
    mean: Any = 0,
    *,
    samples: int | None = None,
    seed: int = 0,
    workers: int = 1,
) -> Tensor:
    """The log likelihood of partly seen rows, with two derivatives by autograd or `torch.func`.

    Parameters
    ----------
    cov : (..., N, N) tensor
        Shared, or one for each row. A row whose matrix is not positive definite gets NaN.
    lower, upper : float or (..., N) tensor
        Equal for an observed value, and −inf and inf for a missing one. A row with a NaN, or with its limits
        the wrong way round, gets NaN.
    mean : float or (..., N) tensor
        0 by default.
    samples : int, optional
        For each row, as in `gpexp.log_likelihood`.
    seed : int
        Fixes the answer. The rows of one call have independent errors, so prefer that to `vmap` over rows,
        which gives them all the same seed.
    workers : int
        Threads; −1 for all.

    Returns
    -------
    (...) tensor
        Each row's value, in the type of the arguments. It is computed in double precision, on the CPU.

    Examples
    --------
    >>> import torch, gpexp.torch
    >>> rho = torch.zeros((), requires_grad=True)
    >>> gpexp.torch.log_likelihood(rho + (1 - rho) * torch.eye(2), 0, torch.inf).backward()
    >>> rho.grad
    tensor(0.6366)
    """
    given = [each for each in (cov, lower, upper, mean) if isinstance(each, Tensor)]
    kinds = [each.dtype for each in given if each.is_floating_point()] or [torch.float64]
    kind, device = reduce(torch.promote_types, kinds), given[0].device if given else None
    cov, *vectors = arrays = [
        each.to(torch.float64)
        if isinstance(each, Tensor)
        else torch.tensor(np.array(each, float), device=device)
        for each in (cov, lower, upper, mean)
    ]
    call = Call.checked([tuple(array.shape) for array in arrays], samples, seed, workers)
    size = cov.shape[-1]
    covs = (cov if cov.ndim == 2 else cov.expand(*call.shape, size, size)).reshape(-1, size, size)
    stacked = torch.stack([vector.expand(*call.shape, size) for vector in vectors], dim=-2).reshape(
        -1, 3, size
    )
    gradient = torch.is_grad_enabled() and any(each.requires_grad for each in given)
    values = _Values.apply(call, partial(call.values, gradient=gradient), covs, stacked)[0]
    return values.reshape(call.shape).to(kind)


class _OnHost(torch.autograd.Function):
    """Any function of numpy arrays that takes leading axes. It has no derivative."""

    @staticmethod
    def forward(_call: Call, function: Callable[..., Any], *tensors: Tensor) -> tuple[Tensor, ...]:
        parts = function(*(tensor.numpy(force=True) for tensor in tensors))
        return tuple(torch.from_numpy(part).to(tensors[0].device) for part in parts)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.call, _, covs, vectors, *_ = inputs
        ctx.save_for_backward(covs, vectors, *output[-2:])
        ctx.save_for_forward(covs, vectors, *output[-2:])

    @classmethod
    def vmap(cls, info: Any, axes: tuple[Any, ...], call: Call, function: Any, *tensors: Tensor) -> Any:
        mapped = (
            tensor.expand(info.batch_size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)
            for tensor, axis in zip(tensors, axes[2:], strict=True)
        )
        return cls.apply(call, function, *mapped), 0


class _Values(_OnHost):
    """The values, and perhaps their slopes, which are kept so that a backward pass costs nothing."""

    @staticmethod
    def backward(ctx: Any, weights: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        return _to_inputs(ctx, [weights[..., None, None] * slope for slope in _slopes(ctx)])

    @staticmethod
    def jvp(ctx: Any, *moves: Tensor) -> tuple[Tensor, ...]:
        terms = (
            (slope * move).sum(dim=(-2, -1)) for slope, move in zip(_slopes(ctx), moves[2:], strict=True)
        )
        return reduce(torch.add, terms), *map(torch.zeros_like, ctx.saved_tensors[2:])


class _Slopes(_OnHost):
    @staticmethod
    def backward(ctx: Any, *moves: Tensor) -> tuple[Tensor | None, ...]:
        return *_to_inputs(ctx, _curvature(ctx, moves)), None, None

    @staticmethod
    def jvp(ctx: Any, *moves: Tensor) -> tuple[Tensor, ...]:
        return _curvature(ctx, moves[2:4])


def _slopes(ctx: Any) -> tuple[Tensor, ...]:
    def slopes(covs: Any, vectors: Any, *known: np.ndarray) -> Any:
        return known if known[0].size else ctx.call.values(covs, vectors)[1:]

    covs, vectors, *known = ctx.saved_tensors
    return _Slopes.apply(ctx.call, slopes, covs, vectors, *(each.detach() for each in known))


def _curvature(ctx: Any, moves: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    covs, vectors, *slopes = ctx.saved_tensors
    return _OnHost.apply(ctx.call, ctx.call.curvature, covs, vectors, *map(Tensor.expand_as, moves, slopes))


def _to_inputs(ctx: Any, rows: Any) -> tuple[Tensor | None, ...]:
    return None, None, rows[0].sum_to_size(ctx.saved_tensors[0].shape), rows[1]
