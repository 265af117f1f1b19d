"""What the data really come from, checked once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.distributions import Empirical
from gpexp.input_names import PointSet, agreed_names, names_along, positions
from gpexp.kernel_algebra import Kernel, Shape
from gpexp.regression.problem import RegressionProblem


@dataclass(frozen=True)
class Truth:
    """Exactly one of a kernel, a function, and a value for each row of the inputs, in the user's units."""

    noise_variance: float
    kernel: Shape | None = None
    function: Callable[[Array], Any] | None = None
    values: Array | None = None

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
            kernel, white = _checked_kernel(problem, true_kernel)
            if white and true_noise_variance is not None and not math.isclose(white, noise, rel_tol=1e-9):
                raise ValueError(
                    f"true_noise_variance is {noise:g} but the white noise of true_kernel is {white:g}; "
                    "give only one"
                )
            return cls(white or noise, kernel)
        if true_function is None:
            return cls(noise, problem.kernel)
        if isinstance(true_function, Kernel):
            raise TypeError("true_function is a kernel; give it as true_kernel")
        if callable(true_function):
            return cls(noise, function=true_function)
        return cls(noise, values=_checked_values(problem, true_function, inputs))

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

    def description(self) -> dict[str, Any]:
        if self.kernel is not None:
            named = {"true_kernel": repr(self.kernel)}
        elif self.values is not None:
            named = {"true_function": f"{len(self.values)} values"}
        else:
            named = {"true_function": getattr(self.function, "__name__", type(self.function).__name__)}
        return named | {"true_noise_variance": self.noise_variance}


def _checked_kernel(problem: RegressionProblem, kernel: Any) -> tuple[Shape, float | None]:
    """It is tried as the model's is, with the inputs in the model's order."""
    probes = PointSet(problem.design(32, seed=0, draw=0), problem.names)
    try:
        other = RegressionProblem.of(kernel, None, problem.dimension, problem.inputs, X=probes, usual_noise=0)
    except (TypeError, ValueError) as error:
        cause = str(error).replace(" by X", " by the training inputs")
        raise type(error)(f"true_kernel: {cause}") from error.__cause__
    return other.kernel, other.noise_variance or None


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
    labels = {"inputs": names_along(inputs, 0), "true_function": names_along(given, 0)}
    return values.ravel()[positions(labels["true_function"], agreed_names(labels, "rows"))]


def rows_of(X: Array, points: Array, values: Array) -> Indices:
    """Which row of the inputs each training point is. Equal rows are taken in turn, if their values agree."""
    if np.array_equal(X, points[: len(X)]):
        return np.arange(len(X))
    places: dict[bytes, list[int]] = {}
    for row, point in enumerate(points + 0.0):  # −0 becomes 0
        places.setdefault(point.tobytes(), []).append(row)
    rows = []
    for point in X + 0.0:
        if not (equal := places.get(point.tobytes())) or np.ptp(values[equal]):
            shown = np.array2string(point, precision=4, threshold=8)
            fault = (
                f"is in rows {equal[:4]} of inputs, whose values differ"
                if equal
                else "is not a row of inputs"
            )
            raise ValueError(
                f"the training point {shown} {fault}, so true_function does not say what is measured there; "
                "let the design be the first rows of inputs"
            )
        rows.append(equal[0])
        equal.append(equal.pop(0))
    return np.array(rows)
