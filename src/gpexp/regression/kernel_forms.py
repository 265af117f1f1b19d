"""Kernels as users have them: subclassed, combined, as functions, or fitted by scikit-learn.

No subclass gets past this module, so the shortcuts that later code takes on a kernel's type are safe.
"""

import math
import numbers
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from gpexp.checks import built_in_class, positive
from gpexp.input_names import names_along
from gpexp.kernels.algebra import Constant, Function, Kernel, Pair, Product, Sum, operand
from gpexp.kernels.standard import RBF, Matern, RationalQuadratic, Stationary
from gpexp.regression.subclassed_kernels import without_subclass

_SCIKIT_LEARN = "sklearn.gaussian_process.kernels"


def as_kernel(kernel: Any) -> tuple[Kernel, float | None]:
    """The covariance of the function, and the variance of any WhiteKernel that was added to it.

    The first is `Stationary` wherever it can be, since that opens the fast paths.
    """
    if isinstance(kernel, Stationary):
        return without_subclass(kernel), None
    if isinstance(kernel, numbers.Real):
        raise TypeError(f"kernel must be a kernel or a function k(X, Y), not the number {kernel}")
    terms = _operands(_translated(kernel), Sum)
    whites = [term for term in terms if isinstance(term, Function) and _is(term.function, "WhiteKernel")]
    signals = [term for term in terms if term not in whites]
    if not signals:
        raise ValueError("kernel is only white noise, so there is no function to learn")
    noise = float(sum(term.function.noise_level for term in whites)) if whites else None
    factors = _operands(signals[0], Product) if len(signals) == 1 else []
    shapes = [factor for factor in factors if not isinstance(factor, Constant)]
    if len(shapes) == 1 and isinstance(shapes[0], Stationary):
        scale = math.prod(factor.constant_value for factor in factors if isinstance(factor, Constant))
        return replace(shapes[0], variance=scale * shapes[0].variance), noise  # type: ignore[type-var]
    return reduce(Sum, signals), noise


def _translated(kernel: Any) -> Kernel:
    """With gpexp's own classes in the place of those of scikit-learn's that compute the same."""
    if type(kernel) is Function:
        kernel = kernel.function
    if type(kernel) in (Sum, Product) or _is(kernel, "Sum") or _is(kernel, "Product"):
        operation = Sum if type(kernel) is Sum or _is(kernel, "Sum") else Product
        return operation(_translated(kernel.k1), _translated(kernel.k2))
    if _is(kernel, "ConstantKernel"):  # scikit-learn takes any operand that is not its own for a constant
        value = kernel.constant_value
        return _translated(value) if callable(value) else Constant(positive("variance", np.squeeze(value)))
    if _is(kernel, "RBF") or _is(kernel, "Matern") or _is(kernel, "RationalQuadratic"):
        lengthscale = kernel.length_scale
        if not (names_along(lengthscale, 0) and np.size(lengthscale) > 1):
            lengthscale = np.squeeze(lengthscale)
        if _is(kernel, "RationalQuadratic"):
            return RationalQuadratic(kernel.alpha, lengthscale=lengthscale)
        nu = kernel.nu if _is(kernel, "Matern") else math.inf
        return RBF(lengthscale) if nu == math.inf else Matern(nu, lengthscale=lengthscale)
    return operand(kernel)


def _is(kernel: Any, name: str) -> bool:
    """Whether that class of scikit-learn's computes it. By name, since importing them takes a second."""
    origin = built_in_class(kernel, _SCIKIT_LEARN)
    return origin is not None and origin.__name__ == name and type(kernel).__call__ is origin.__call__


def _operands(kernel: Kernel, operation: type[Pair]) -> list[Kernel]:
    if isinstance(kernel, operation):
        return _operands(kernel.k1, operation) + _operands(kernel.k2, operation)
    return [kernel]
