"""Laws and ways of sampling as users give them, brought to gpexp's own classes.

No subclass gets past this module, so the shortcuts that later code takes on a law's type are safe.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
import scipy  # its stats are slow to import, and load on first use

from gpexp.checks import Array, built_in_class
from gpexp.distributions import Empirical, Law, Normal, Sampling, Uniform
from gpexp.input_names import PointSet
from gpexp.regression.own_laws import Quantiles, Sampler, Smoothed

_PROBED_SIZES = (1, 2, 17, 256, 2049)  # since a subclass may treat small and large draws differently


def as_law(name: str, value: Any) -> Law:
    if isinstance(value, Quantiles | Sampler | Smoothed):
        return value
    if isinstance(value, Law):
        return value if built_in_class(value, Law.__module__) is type(value) else _parent_law(name, value)
    if isinstance(value, Sampling):
        raise TypeError(f"{name} must be a law or points; {type(value).__name__} is for training_inputs")
    if isinstance(value, scipy.stats.rv_continuous | scipy.stats.rv_discrete) and not value.numargs:
        value = value()  # such as a histogram's
    if isinstance(value, type) or (callable(value) and hasattr(value, "rvs")):
        raise TypeError(
            f"{name} is a family of laws; call it with its parameters, as in gpexp.Uniform(0, 1) or "
            "scipy.stats.beta(2, 5)"
        )
    if hasattr(value, "__len__") and not isinstance(value, str):
        return Empirical(*PointSet.of(name, value))
    if hasattr(value, "rvs") or hasattr(value, "icdf"):
        return _from_scipy(name, value)
    if callable(value):
        return Sampler(name, value, getattr(value, "__name__", type(value).__name__))
    raise TypeError(
        f"{name} must be a gpexp.Normal, a gpexp.Uniform, a frozen law of scipy.stats, a sampler "
        f"(n, dimension, rng) or an array of points, not {value!r}"
    )


def _from_scipy(name: str, law: Any) -> Law:
    """Normal and uniform laws keep their closed forms. A univariate law is that of each input."""
    if type(law) is type(scipy.stats.multivariate_normal()):
        return Normal(law.mean, law.cov)
    if hasattr(law, "icdf"):
        return Quantiles(name, law.icdf, law.iccdf, str(law))
    if not isinstance(
        family := getattr(law, "dist", None), scipy.stats.rv_continuous | scipy.stats.rv_discrete
    ):
        label = type(law).__name__.removesuffix("_frozen")
        return Sampler(name, lambda n, _, rng: law.rvs(size=n, random_state=rng), label)
    listed = [*map(str, law.args), *(f"{key}={value}" for key, value in law.kwds.items())]
    quantiles = Quantiles(name, law.ppf, law.isf, f"{family.name}({', '.join(listed)})")
    if type(family) is type(scipy.stats.norm):
        return Normal(law.mean(), law.var())
    if type(family) is type(scipy.stats.uniform):
        return Uniform(*law.support())
    if type(family)._ppf not in (scipy.stats.rv_continuous._ppf, scipy.stats.rv_discrete._ppf):
        return quantiles
    # SciPy would search for each quantile, a thousand times more slowly than it draws.
    return Sampler(
        name,
        lambda n, count, rng: law.rvs((n, count), random_state=rng),
        repr(quantiles),
        quantiles.dimension,
    )


def as_sampling(value: Any) -> Sampling:
    """Anything but a way of sampling is the law of independent draws."""
    if not isinstance(value, Sampling):
        return Sampling(marginal=value)
    parent = built_in_class(value, Law.__module__)
    return value if parent is type(value) else _parent_sampling(value, parent)


def _parent_law(name: str, law: Law) -> Law:
    """The built-in law with the same parameters, if the subclass draws the same points."""
    parent = built_in_class(law, Law.__module__)
    refusal = TypeError(
        f"{name} is a {type(law).__name__}, which draws its points in a way of its own, so its law is "
        "unknown; give a sampler (n, dimension, rng) that draws from it, or give an array of points if "
        "there are no others"
    )
    try:
        plain = parent._built(parent._arguments(law), law.names)
    except (AttributeError, NotImplementedError):
        raise refusal from None
    rng = np.random.default_rng(0)
    for dimension in [plain.dimension] if plain.dimension else (1, 2, 5):
        for n in _PROBED_SIZES:
            z = rng.standard_normal((n, dimension)) * rng.uniform(0.5, 3, (n, 1))
            if not _agree(plain.transform(z), law.transform, z):
                raise refusal
    return plain


def _parent_sampling(sampling: Sampling, parent: Any) -> Sampling:
    """The same for a way of sampling. The bounds hold only if each input has the marginal law."""
    plain = parent(**{field.name: getattr(sampling, field.name) for field in fields(parent)})
    for draw, n in enumerate(_PROBED_SIZES):
        for dimension in (1, 2, 5):
            key = {"seed": n, "dimension": dimension, "draw": draw}
            if not _agree(plain.normal_scores(n, **key), sampling.normal_scores, n, **key):
                raise TypeError(
                    f"training_inputs is a {type(sampling).__name__}, which draws designs in a way of its "
                    "own, for which no bound is known; draw them yourself, and give each to bayes_errors"
                )
    return plain


def _agree(expected: Array, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> bool:
    """To rounding. A method that fails on these arguments is not the parent's."""
    try:
        found = np.asarray(method(*arguments, **keywords), dtype=float)
    except Exception:
        return False
    spread = np.ptp(expected, axis=0)
    return found.shape == expected.shape and np.allclose(found, expected, rtol=1e-14, atol=1e-13 * spread)
