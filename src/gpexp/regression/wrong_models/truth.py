"""What the data really come from, checked once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.distributions import Empirical
from gpexp.input_names import PointSet, names_along, row_order
from gpexp.kernels.adapters import row_labels
from gpexp.kernels.algebra import Kernel
from gpexp.regression.drawn_rows import matching_rows
from gpexp.regression.errors import line
from gpexp.regression.nodes import oscillates
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.shape import Shape, kernel_of
from gpexp.regression.weights import Cloud, Cuboid, Gaussian
from gpexp.regression.wrong_models.survey import Peaks, detail_edges

_FEW_EDGES = 100  # as some jumps or spikes need


@dataclass(frozen=True)
class Truth:
    """Exactly one of a kernel, a function, and a value for each row of the inputs, in the user's units."""

    noise_variance: float
    kernel: Shape | None = None
    function: Callable[[Array], Any] | None = None
    values: Array | None = None
    problem: RegressionProblem | None = None  # with the true kernel, if there is one, and else the model's

    @classmethod
    def of(
        cls,
        problem: RegressionProblem,
        true_kernel: Any,
        true_function: Any,
        true_noise_variance: Any,
        inputs: Any = None,
    ) -> "Truth | None":
        """None if the model is right. `inputs` is the user's own argument, for the labels of its rows."""
        if true_kernel is None and true_function is None and true_noise_variance is None:
            return None
        if true_kernel is not None and true_function is not None:
            raise ValueError("give true_kernel, to average over its functions, or true_function; not both")
        noise = problem.noise_variance
        if true_noise_variance is not None:
            noise = float(checks.real("true_noise_variance", true_noise_variance))
            if not 0 <= noise < math.inf:
                raise ValueError(f"true_noise_variance must be finite and at least 0, not {noise}")
        if true_kernel is not None:
            other = _checked_kernel(problem, true_kernel)
            white = other.noise_variance
            if white and true_noise_variance is not None and not math.isclose(white, noise, rel_tol=1e-9):
                raise ValueError(
                    f"true_noise_variance is {noise:g} but the white noise of true_kernel is {white:g}; "
                    "give only one"
                )
            return cls(white or noise, other.kernel, problem=other)
        if true_function is None:
            return cls(noise, problem.kernel, problem=problem)
        if isinstance(true_function, Kernel):
            raise TypeError("true_function is a kernel; give it as true_kernel")
        if callable(true_function):
            return cls(noise, function=true_function, problem=problem)
        return cls(noise, values=_checked_values(problem, true_function, inputs), problem=problem)

    def at(self, points: Array, rows: Indices | None = None) -> Array | None:
        """The function at these points, which are those rows of the inputs; None for a kernel."""
        if self.values is not None:
            return self.values[rows]
        if self.function is None:
            return None
        try:
            with np.errstate(all="ignore"):
                found = np.asarray(self.function(points.copy()))
        except MemoryError:
            raise
        except Exception as error:
            raise TypeError(
                f"true_function cannot be evaluated on an array of shape {points.shape}, with one point a "
                f"row: {type(error).__name__}: {error}"
            ) from error
        if found.shape not in ((len(points),), (len(points), 1)):
            raise ValueError(
                f"true_function returned shape {found.shape} for {len(points)} points; it must return one "
                "number for each row"
            )
        if found.dtype.kind == "f" and not (is_finite := np.isfinite(found.ravel())).all():
            raise ValueError(
                f"true_function returned {found.ravel()[~is_finite][0]} at the point "
                f"{np.array2string(points[~is_finite][0], precision=4, threshold=8)}"
            )
        return checks.real_array("what true_function returns", found).ravel()

    def _standard(self, nodes: Array) -> Array:
        assert self.problem
        return np.asarray(self.at(self.problem.frame.outward(nodes)))

    @cached_property
    def detail(self) -> Array | None:
        """On a line, edges of panels that follow it, as shares of the reach; None if they are too many."""
        assert self.problem
        weight = self.problem.weight
        assert isinstance(weight, Gaussian | Cuboid)
        if self.function is not None:
            edges = detail_edges(self._standard, weight)
        else:
            count = line.panel_count(self.problem.shape, weight)
            edges = line.even_edges(weight, count) if count <= line.MOST_PANELS else None
        return None if edges is None else edges / line.reach(weight)

    @cached_property
    def peaks(self) -> Peaks | None:
        """Those of a true function under a law, if it has any."""
        if self.function is None or not self.problem or isinstance(self.problem.weight, Cloud):
            return None
        found = Peaks(self._standard, self.problem.weight)
        return found if found.parts else None

    @property
    def has_waves(self) -> bool:
        """Whether a few hundred nodes would be no better than chance."""
        assert self.problem
        weight = self.problem.weight
        if self.function is not None and isinstance(weight, Gaussian | Cuboid) and weight.dimension == 1:
            return self.detail is None or len(self.detail) > _FEW_EDGES
        return oscillates(self.problem.shape, weight)

    def description(self) -> dict[str, Any]:
        if self.kernel is not None:
            named = {"true_kernel": repr(self.kernel)}
        elif self.values is not None:
            named = {"true_function": f"{len(self.values)} values"}
        else:
            named = {"true_function": getattr(self.function, "__name__", type(self.function).__name__)}
        return named | {"true_noise_variance": self.noise_variance}


def _checked_kernel(problem: RegressionProblem, kernel: Any) -> RegressionProblem:
    """It is tried as the model's is, with the inputs in the model's order."""
    probes = PointSet(problem.design(32, seed=0, draw=0), problem.names)
    try:
        other = RegressionProblem.of(kernel, None, problem.dimension, problem.inputs, X=probes, usual_noise=0)
    except (TypeError, ValueError) as error:
        cause = str(error).replace(" by X", " by the training inputs")
        raise type(error)(f"true_kernel: {cause}") from error.__cause__
    row_labels(kernel_of(problem.kernel), kernel_of(other.kernel))
    return other


def _checked_values(problem: RegressionProblem, given: Any, inputs: Any) -> Array:
    if isinstance(given, str) or not hasattr(given, "__len__"):
        raise TypeError(
            f"true_function must be a function f(X), or values on the rows of inputs, not {given!r}"
        )
    if not isinstance(problem.inputs, Empirical) or not isinstance(problem.sampling.marginal, Empirical):
        raise ValueError(
            "true_function is a list of values, so inputs must be the points that they belong to, and "
            "training inputs must be among those"
        )
    values, count = checks.real_array("true_function", given), len(problem.inputs.rows)
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"true_function must have one value for each of the {count:,} rows of inputs; it has shape "
            f"{values.shape}"
        )
    labels = row_labels(kernel_of(problem.kernel))
    rows = {"K": labels} if inputs is None else {"inputs": names_along(inputs, 0)}
    return values.ravel()[row_order(rows | {"true_function": names_along(given, 0)})]


def measured_rows(X: Array, points: Array, values: Array) -> Indices:
    """Which row of the inputs each training point is. Equal rows will do, if their values agree."""
    rows = matching_rows(X, points)
    if np.array_equal(X, points[: len(X)]):
        return rows
    places = np.unique(points + 0.0, axis=0, return_inverse=True)[1].ravel()
    some = np.empty(len(points))
    some[places] = values
    is_mixed = np.isin(places, places[values != some[places]])
    if (is_unknown := (rows < 0) | is_mixed[rows]).any():
        row, point = rows[is_unknown][0], X[is_unknown][0]
        equal = np.flatnonzero(places == places[row])[:4].tolist()
        fault = "is not a row of inputs" if row < 0 else f"is in rows {equal} of inputs, whose values differ"
        raise ValueError(
            f"the training point {np.array2string(point, precision=4, threshold=8)} {fault}, so "
            "true_function does not say what is measured there; let the design be the first rows of inputs"
        )
    return rows
