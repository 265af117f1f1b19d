"""Kernels as users have them: subclassed, or fitted by scikit-learn.

No subclass gets past this module, so the shortcuts that later code takes on a kernel's type are safe.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gpexp.checks import built_in_class
from gpexp.input_names import names_along
from gpexp.kernels import RBF, Matern, Stationary
from gpexp.regression.subclassed_kernels import without_subclass

_SCIKIT_LEARN = "sklearn.gaussian_process.kernels"


def as_kernel(kernel: Any) -> tuple[Stationary, float | None]:
    """The covariance of the function, and the variance of any white noise that came with it."""
    if isinstance(kernel, Stationary):
        return without_subclass(kernel), None
    terms = _operands(kernel, "Sum")
    signals = [term for term in terms if not _is(term, "WhiteKernel")]
    factors = _operands(signals[0], "Product") if len(signals) == 1 else []
    shapes = [factor for factor in factors if not _is(factor, "ConstantKernel")]
    if len(shapes) != 1 or not (_is(shapes[0], "RBF") or _is(shapes[0], "Matern")):
        hint = "; pass its kernel_" if hasattr(kernel, "kernel_") else ""
        if any(_has_own_formula(part) for part in (*terms, *factors)):
            hint = "; a subclass with a formula of its own is none of these"
        raise TypeError(
            "kernel must be a gpexp.RBF or a gpexp.Matern, or scikit-learn's RBF or Matern times a constant "
            f"plus white noise, not {kernel!r}{hint}"
        )
    nu, lengthscale = shapes[0].nu if _is(shapes[0], "Matern") else math.inf, shapes[0].length_scale
    if not (names_along(lengthscale, 0) and np.size(lengthscale) > 1):
        lengthscale = np.squeeze(lengthscale)
    variance = math.prod(factor.constant_value for factor in factors if factor is not shapes[0])
    shape = RBF() if nu == math.inf else Matern(nu)
    noises = [term.noise_level for term in terms if term is not signals[0]]
    return replace(shape, lengthscale=lengthscale, variance=variance), float(sum(noises)) if noises else None


def _is(kernel: Any, name: str) -> bool:
    """Whether that class of scikit-learn's computes it. By name, since importing them takes a second."""
    origin = built_in_class(kernel, _SCIKIT_LEARN)
    return origin is not None and origin.__name__ == name and not _has_own_formula(kernel)


def _has_own_formula(kernel: Any) -> bool:
    origin = built_in_class(kernel, _SCIKIT_LEARN)
    methods = ("__call__", "diag") if hasattr(origin, "diag") else ()
    return any(getattr(type(kernel), method) is not getattr(origin, method) for method in methods)


def _operands(kernel: Any, operation: str) -> list[Any]:
    if _is(kernel, operation):
        return _operands(kernel.k1, operation) + _operands(kernel.k2, operation)
    return [kernel]
