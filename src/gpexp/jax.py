"""`gpexp.log_likelihood` for JAX."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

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
) -> jax.Array:
    """The log likelihood of partly seen rows, under `jit`, `vmap`, `grad` and `hessian`.

    Parameters
    ----------
    cov : (..., N, N) array
        Shared, or one for each row. A row whose matrix is not positive definite gets NaN.
    lower, upper : float or (..., N) array
        Equal for an observed value, and −inf and inf for a missing one. A row with a NaN, or with its limits
        the wrong way round, gets NaN.
    mean : float or (..., N) array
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
    (...) array
        Each row's value, in the type of the arguments. It is computed in double precision, on the CPU.

    Examples
    --------
    >>> import jax, gpexp.jax
    >>> def both_positive(rho):
    ...     return gpexp.jax.log_likelihood(rho + (1 - rho) * np.eye(2), 0, np.inf)
    >>> round(float(jax.jit(jax.grad(both_positive))(0.0)), 4)
    0.6366
    """
    arrays = [jnp.asarray(array) for array in (cov, lower, upper, mean)]
    call = Call.checked([array.shape for array in arrays], samples, seed, workers)
    cov, *vectors = (array.astype(jnp.result_type(*arrays, float)) for array in arrays)
    size = cov.shape[-1]
    covs = cov if cov.ndim == 2 else jnp.broadcast_to(cov, (*call.shape, size, size))
    stacked = jnp.stack([jnp.broadcast_to(vector, (*call.shape, size)) for vector in vectors], axis=-2)
    return _values(call, covs.reshape(-1, size, size), stacked.reshape(-1, 3, size)).reshape(call.shape)


def _on_host(function: Any, shapes: list[tuple[int, ...]], *arrays: jax.Array) -> Any:
    kind = arrays[0].dtype

    def typed(*given: Any) -> list[Any]:
        return [part.astype(kind, copy=False) for part in function(*given)[: len(shapes)]]

    results = [jax.ShapeDtypeStruct(shape, kind) for shape in shapes]
    return jax.pure_callback(typed, results, *arrays, vmap_method="broadcast_all")


def _along(slopes: list[jax.Array], tangents: tuple[jax.Array, ...]) -> jax.Array:
    by_covs, by_vectors = (
        (slope * move).sum(axis=(1, 2)) for slope, move in zip(slopes, tangents, strict=True)
    )
    return by_covs + by_vectors


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _values(call: Call, covs: jax.Array, vectors: jax.Array) -> jax.Array:
    return _on_host(partial(call.values, gradient=False), [vectors.shape[:1]], covs, vectors)[0]


@_values.defjvp
def _values_jvp(call: Call, primals: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    values, *slopes = _with_slopes(call, *primals)
    return values, _along(slopes, tangents)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _with_slopes(call: Call, covs: jax.Array, vectors: jax.Array) -> list[jax.Array]:
    count = len(vectors)
    return _on_host(call.values, [(count,), (count, *covs.shape[1:]), vectors.shape], covs, vectors)


@_with_slopes.defjvp
def _with_slopes_jvp(call: Call, primals: Any, tangents: Any) -> tuple[list[jax.Array], list[jax.Array]]:
    point, (values, *slopes) = _fixed(primals), _with_slopes(call, *primals)

    def curvature(_: Any, moves: list[jax.Array]) -> list[jax.Array]:
        return _on_host(call.curvature, [slope.shape for slope in slopes], *point, *moves)

    # A "solve" is the one black box that JAX will both map and transpose.
    moves = [jnp.broadcast_to(move, slope.shape) for slope, move in zip(slopes, tangents, strict=True)]
    changes = jax.lax.custom_linear_solve(lambda same: same, moves, curvature, symmetric=True)
    return [values, *slopes], [_along(slopes, tangents), *changes]


@jax.custom_jvp
def _fixed(primals: Any) -> Any:
    return primals


@_fixed.defjvp
def _fixed_jvp(*_: Any) -> Any:
    raise NotImplementedError("gpexp.jax.log_likelihood has two derivatives, and no third")
