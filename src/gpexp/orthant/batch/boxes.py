"""Many boxes, checked once, and the results for them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.input_names import agreed_names, names_along, positions, refuse_shuffled_rows
from gpexp.orthant.labels import square_by_name

MOST_VARIABLES = 200


class Boxes(NamedTuple):
    """Every array has an entry for each box."""

    numbers: Indices  # in the user's batch
    covs: Array
    regularity: Array  # the least share of a variance that the variables before it leave
    vectors: Array  # (lower, upper, mean) × variables
    shifts: Array  # of its lattices: groups × variables
    seeds: Indices  # for a single call, should it need one

    def rows(self, chosen: Any) -> Boxes:
        return Boxes(*(array[chosen] for array in self))

    def variables(self, places: Indices) -> Boxes:
        """`places` has a row for each box."""
        covs = self.covs[np.arange(len(places))[:, None, None], places[:, :, None], places[:, None]]
        covs = (covs + covs.swapaxes(1, 2)) / 2
        return self._replace(covs=covs, vectors=np.take_along_axis(self.vectors, places[:, None], 2))


class Found(NamedTuple):
    """The results, likewise. Without a gradient, the derivatives are by no variables."""

    log_probability: Array
    error: Array
    samples: np.ndarray
    method: np.ndarray
    message: np.ndarray
    by_covs: Array
    by_vectors: Array

    @classmethod
    def blank(cls, count: int, size: int, method: str = "quadrature") -> Found:
        """Of sure events."""
        texts = (np.full(count, text, dtype=object) for text in (method, ""))
        slopes = (np.zeros((count, rows, size)) for rows in (size, 3))
        return cls(np.zeros(count), np.zeros(count), np.zeros(count, dtype=int), *texts, *slopes)

    def put(self, rows: Any, part: tuple[Any, ...]) -> None:
        for whole, array in zip(self, part, strict=True):
            whole[rows] = array

    def among(self, size: int, places: Indices) -> Found:
        """Undoes `Boxes.variables`."""
        whole, each = Found.blank(len(places), size), np.arange(len(places))[:, None, None]
        whole.by_covs[each, places[:, :, None], places[:, None]] = self.by_covs
        np.put_along_axis(whole.by_vectors, places[:, None], self.by_vectors, 2)
        return self._replace(by_covs=whole.by_covs, by_vectors=whole.by_vectors)


def check_boxes(cov: ArrayLike, given: Mapping[str, ArrayLike]) -> tuple[Array, Array]:
    """The covariances, one or B; and the vectors, B × (lower, upper, mean) × N."""
    if (shape := getattr(cov, "shape", None)) and shape[-1] > MOST_VARIABLES:
        raise ValueError(
            f"a batch takes at most {MOST_VARIABLES} variables, not {shape[-1]}; use box_probability"
        )
    covs, columns = checks.real_array("cov", cov), names_along(cov, 2)
    if covs.ndim == 2:
        cov, columns = square_by_name("cov", cov)
        covs = checks.real_array("cov", cov)
    if (
        covs.ndim not in (2, 3)
        or covs.shape[-1] != covs.shape[-2]
        or not 0 < covs.shape[-1] <= MOST_VARIABLES
    ):
        raise ValueError(
            f"cov must have shape (N, N) or (B, N, N) with N ≤ {MOST_VARIABLES}; it has {covs.shape}"
        )
    arrays = {name: checks.real_array(name, v, allow_infinite=name != "mean") for name, v in given.items()}
    by_box = {"cov": cov} if covs.ndim == 3 else {}
    by_box |= {name: given[name] for name, array in arrays.items() if array.ndim == 2}
    refuse_shuffled_rows(by_box)
    own = {
        name: names_along(v, arrays[name].ndim - 1) if arrays[name].ndim else None
        for name, v in given.items()
    }
    names, size = agreed_names({"cov": columns} | own, "variables"), covs.shape[-1]
    for name, array in arrays.items():
        if array.ndim > 2 or array.shape[-1:] not in ((), (size,), (1,) if array.ndim == 2 else ()):
            raise ValueError(
                f"{name} must be one number, or have shape ({size},) or (B, {size}); it has {array.shape}"
            )
    counts = {name: len(arrays.get(name, covs)) for name in by_box}
    if len(lengths := set(counts.values()) - {1}) > 1:
        raise ValueError(
            f"the numbers of boxes differ: {', '.join(f'{k} has {n}' for k, n in counts.items())}"
        )
    vectors = np.empty((max(lengths, default=1), 3, size))
    for row, (name, array) in enumerate(arrays.items()):
        vectors[:, row] = array[..., positions(own[name], names)] if own[name] else array
    if (crossed := np.argwhere(vectors[:, 0] > vectors[:, 1])).size:
        box, i = crossed[0]
        raise ValueError(
            f"box {box}: lower[{box}, {i}] = {vectors[box, 0, i]:g} is above upper = {vectors[box, 1, i]:g}"
        )
    rows = positions(names_along(cov, 1), columns) if covs.ndim == 3 else slice(None)
    return np.ascontiguousarray(covs[..., rows, :]).reshape(-1, size, size), vectors
