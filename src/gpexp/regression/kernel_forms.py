"""Kernels as users have them: by name, subclassed, or fitted by scikit-learn.

No subclass gets past this module, so the shortcuts that later code takes on a kernel's type are safe.
"""

import math
import re
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from gpexp.input_names import names_along
from gpexp.kernels import RBF, Matern, Stationary
from gpexp.regression.subclassed_kernels import without_subclass

SMOOTHNESSES = ("bessel1", "bessel2", "bessel3", "rbf")  # the ones that are compared side by side


def named_kernel(name: str, lengthscale: Any = 1.0, variance: float = 1.0) -> Stationary:
    """rbf, bessel<r> with ν = r − ½, or matern<ν>."""
    if name == "rbf":
        return RBF(lengthscale, variance=variance)
    if not (match := re.fullmatch(r"bessel([1-9]\d?)|matern(\d+/2|\d*\.\d+|\d)", name)):
        raise ValueError(
            f"kernel must be rbf, matern1/2, matern3/2, matern2.5, bessel2 or the like, not {name!r}"
        )
    nu = int(match[1]) - 0.5 if match[1] else float(Fraction(match[2]))
    return Matern(nu, lengthscale=lengthscale, variance=variance)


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
    return not _has_own_formula(kernel) and any(each.__name__ == name for each in _origins(kernel)[:1])


def _origins(kernel: Any) -> list[type]:
    return [each for each in type(kernel).__mro__ if each.__module__ == "sklearn.gaussian_process.kernels"]


def _has_own_formula(kernel: Any) -> bool:
    return any(
        getattr(type(kernel), method, None) is not getattr(origin, method, None)
        for origin in _origins(kernel)[:1]
        for method in ("__call__", "diag")
        if hasattr(origin, "diag")
    )


def _operands(kernel: Any, operation: str) -> list[Any]:
    if _is(kernel, operation):
        return _operands(kernel.k1, operation) + _operands(kernel.k2, operation)
    return [kernel]
