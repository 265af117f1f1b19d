"""A regression problem, checked once and put in standard form."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.distributions import Empirical, Law, Normal, Sampling, agreed_dimension
from gpexp.input_names import Names, PointSet, agreed_names, positions
from gpexp.kernels.adapters import row_count, signal_and_noise
from gpexp.kernels.algebra import Kernel, NamedScales, claims
from gpexp.kernels.standard import Stationary, lengthscale_names
from gpexp.regression.drawn_rows import matching_rows
from gpexp.regression.examination import examined
from gpexp.regression.law_forms import as_law, as_sampling
from gpexp.regression.own_laws import Quantiles, Sampler
from gpexp.regression.shape import General, Shape
from gpexp.regression.weights import Frame, Weight, standardise
from gpexp.streams import design_stream

MOST_DIMENSIONS = 1000  # inputs; the frame holds their number squared, and each is an axis of a spectrum
LEAST_NOISE = 1e-10  # relative to the kernel's variance; below it, rounding in K swamps the errors
ANY_NOISE = object()  # as the noise_variance of a question that does not depend on it


@dataclass(frozen=True)
class RegressionProblem:
    kernel: Shape
    noise_variance: float
    dimension: int
    inputs: Law
    sampling: Sampling  # whose marginal is `inputs` itself when the two are the same law
    names: Names = None  # of the inputs, in the order that everything above has

    @classmethod
    def of(
        cls,
        kernel: Any,
        noise_variance: Any = None,
        dimension: Any = None,
        inputs: Any = None,
        training_inputs: Any = None,
        X: PointSet | None = None,
        usual_noise: Any = None,  # in the place of a noise that neither the caller nor the kernel gives
        **others: PointSet | Law,
    ) -> "RegressionProblem":
        """From a public function's arguments. The inputs take the order of X, or else that of `inputs`."""
        plain, white_noise = signal_and_noise(kernel)
        sampling = as_sampling(training_inputs)
        parts: dict[str, Any] = {} if X is None else {"X": X}
        if inputs is None and (rows := row_count(plain)):
            inputs = np.arange(rows)
        parts["inputs"] = Normal() if inputs is None else as_law("inputs", inputs)
        if sampling.marginal is not None and sampling.marginal is not inputs:
            parts["training_inputs"] = as_law("training_inputs", sampling.marginal)
        if row_count(plain):
            _require_rows(parts)
        for name, part in parts.items():
            if isinstance(part, Sampler):
                parts[name] = part.tried(_layout(dimension, plain, parts | others)[0])
        dimension, names = _layout(dimension, plain, parts | others)

        inputs = parts["inputs"]._ordered_as(names)
        marginal = parts["training_inputs"]._ordered_as(names) if "training_inputs" in parts else inputs
        if not marginal.has_scores and type(sampling) is not Sampling:
            raise TypeError(
                f"{type(sampling).__name__} needs the quantiles of each input, which the sampler {marginal} "
                "does not give; let its marginal be a Normal, a Uniform or a univariate law of scipy.stats"
            )
        sampling = replace(sampling, marginal=inputs if _same(marginal, inputs, dimension) else marginal)
        form: Shape
        if isinstance(plain, Stationary):
            form = _ordered(plain, names)
        else:
            if isinstance(at := others.get("at"), PointSet):  # the kernel need not be defined elsewhere
                rows_used = np.vstack([at.ordered_as(names), parts["X"].ordered_as(names)])
                inputs = parts["inputs"] = Empirical(rows_used, names)
            form, more = examined(plain, inputs, list(parts.values()), names, dimension)
            white_noise = white_noise if more is None else more + (white_noise or 0)
        if usual_noise is not None and noise_variance is None and white_noise is None:
            return cls(form, usual_noise, dimension, inputs, sampling, names)
        noise_variance = _noise(noise_variance, white_noise, form.variance)
        return cls(form, noise_variance, dimension, inputs, sampling, names)

    @property
    def noise(self) -> float:
        """Relative to the kernel's variance."""
        return self.noise_variance / self.kernel.variance

    @cached_property
    def shape(self) -> Shape:
        """The kernel in standard form, with lengthscale and variance 1."""
        if isinstance(self.kernel, General):
            return self.kernel.standard(self.frame)
        return replace(self.kernel, lengthscale=1.0, variance=1.0)  # type: ignore[type-var]

    @cached_property
    def _standard(self) -> tuple[Frame, Weight]:
        lengthscales = np.broadcast_to(self.kernel.lengthscale, self.dimension)
        return standardise(self.inputs, lengthscales, is_exact=isinstance(self.kernel, General))

    @property
    def frame(self) -> Frame:
        return self._standard[0]

    @property
    def weight(self) -> Weight:
        return self._standard[1]

    @property
    def is_shifted(self) -> bool:
        """Whether the training inputs have another law than the weight."""
        return self.sampling.marginal is not self.inputs

    @property
    def is_plain(self) -> bool:
        """Whether the training inputs are independent draws from the weight."""
        return type(self.sampling) is Sampling and not self.is_shifted

    def design(self, n: int, *, seed: int, draw: int) -> Array:
        """One random training set, in the user's coordinates."""
        key = {"seed": seed, "dimension": self.dimension, "draw": draw}
        if type(self.sampling) is Sampling:
            return self.sampling.marginal._draw(n, self.dimension, design_stream(**key))
        return self.sampling.marginal.transform(self.sampling.normal_scores(n, **key))

    def drawn_rows(self, n: int, *, seed: int, draw: int) -> Indices | None:
        """Which rows of the inputs that training set is, if it is drawn from them."""
        if self.is_shifted or not isinstance(self.inputs, Empirical):
            return None
        return self.inputs.chosen_by(
            self.sampling.normal_scores(n, seed=seed, dimension=self.dimension, draw=draw)
        )

    def rows_of(self, X: Array) -> Indices | None:
        """The same for any design, by its values."""
        return matching_rows(X, self.inputs.rows) if isinstance(self.inputs, Empirical) else None

    def require_noise(self) -> None:
        """Exact errors need this much; bounds do not."""
        if self.noise < LEAST_NOISE * (1 - 1e-12):
            raise _too_little_noise(self.noise_variance, self.kernel.variance)


def _require_rows(parts: dict[str, Any]) -> None:
    for name, part in parts.items():
        if not isinstance(part, PointSet | Empirical):
            raise TypeError(f"{name} must be row numbers, since the kernel is a Gram matrix, not {part!r}")


def _layout(dimension: Any, kernel: Kernel, parts: dict[str, Any]) -> tuple[int, Names]:
    """The number of inputs and their order, on which all arguments must agree."""
    implied = {name: (part.dimension, part.names) for name, part in parts.items() if part.dimension}
    implied |= claims(kernel)
    names = agreed_names({name: claim[1] for name, claim in implied.items()})
    given = None if dimension is None else checks.whole("dimension", dimension)
    count = agreed_dimension({"dimension": given} | {name: claim[0] for name, claim in implied.items()})
    return checks.whole("dimension", count or 1, most=MOST_DIMENSIONS), names


def _ordered(kernel: Stationary, names: Names) -> Stationary:
    if isinstance(order := positions(lengthscale_names(kernel), names), slice):
        return kernel
    scales = NamedScales.of(np.take(kernel.lengthscale, order), names)
    return replace(kernel, lengthscale=scales)  # type: ignore[type-var]


def _same(left: Law, right: Law, dimension: int) -> bool:
    if left is right or type(left) is not type(right):
        return left is right
    if isinstance(left, Empirical) and isinstance(right, Empirical):
        return np.array_equal(left.rows, right.rows)
    if isinstance(left, Sampler) and isinstance(right, Sampler):  # draws would hide a rare difference
        return left.function is right.function
    if isinstance(left, Quantiles) and repr(left) != repr(right):
        return False
    one, other = (law._draw(64 + dimension, dimension, np.random.default_rng(0)) for law in (left, right))
    return np.array_equal(one, other)


def _noise(given: Any, white: float | None, variance: float) -> float:
    if given is ANY_NOISE:
        return variance
    if given is None and white is None:
        raise TypeError("noise_variance is needed, unless the kernel has scikit-learn's WhiteKernel in it")
    if checks.real("noise_variance", white if given is None else given) == 0:
        raise _too_little_noise(0, variance)
    noise = checks.positive("noise_variance", white if given is None else given)
    if white is not None and not math.isclose(noise, white, rel_tol=1e-9):
        raise ValueError(
            f"noise_variance is {noise:g} but the kernel's white noise is {white:g}; give only one"
        )
    return noise


def _too_little_noise(noise_variance: float, variance: float) -> ValueError:
    return ValueError(
        f"noise_variance must be at least {LEAST_NOISE:g} times the kernel's variance, not "
        f"{noise_variance:g}: below that, rounding swamps the errors. For data without noise, give "
        f"{100 * LEAST_NOISE * variance:g}, the jitter that a fit needs anyway; noise never lowers an error, "
        "so the answer is on the safe side"
    )
