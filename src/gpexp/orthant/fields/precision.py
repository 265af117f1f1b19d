"""The public class for a Gaussian that is given by its sparse precision matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpexp.input_names import Names
from gpexp.orthant.fields.checking import check_precision
from gpexp.orthant.forms.structured import Described, Structured
from gpexp.orthant.labels import square_by_name


class Precision(Described):
    """A covariance given by its inverse, a sparse matrix: a Markov random field, or a chain.

    It stands wherever `cov` does, and the covariance matrix of a large one is never formed. It is checked and
    factorised once, here, so keep it if you have several questions.

    Parameters
    ----------
    Q : (N, N) scipy.sparse matrix, array or data frame
        Symmetric and positive definite, with both triangles stored. The variables may come in any order. A
        pattern that would fill in past the memory is refused.

    Attributes
    ----------
    shape : tuple
        (N, N).
    standard_deviations : (N,) array
        Of the variables: the roots of the diagonal of the inverse of `Q`.

    Examples
    --------
    The chance that a field on a 30 × 30 grid is positive everywhere:

    >>> from scipy import sparse
    >>> line = sparse.diags_array([-1.0, 2.045, -1.0], offsets=[-1, 0, 1], shape=(30, 30))
    >>> field = gpexp.Precision(sparse.kronsum(line, line))
    >>> round(gpexp.orthant_probability(field, samples=8192, seed=0).log_probability, 1)
    -128.3
    """

    def __init__(self, Q: Any) -> None:
        from gpexp.orthant.fields.field import Field  # it loads compiled code

        Q, self._columns = square_by_name("Q", Q)
        self._field = Field(check_precision(Q))

    @property
    def shape(self) -> tuple[int, int]:
        return self._field.matrix.shape

    @property
    def standard_deviations(self) -> np.ndarray:
        return self._field.scale.copy()

    def __repr__(self) -> str:
        return f"Precision({self.shape[0]:,} variables, {self._field.matrix.nnz:,} entries)"

    def __getstate__(self) -> dict[str, Any]:
        """The factor is many times the size of the matrix, and quick to make again."""
        return {"matrix": self._field.matrix, "names": self._columns}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Precision.__init__(self, state["matrix"])
        self._columns = state["names"]

    def _form(self) -> Structured:
        return self._field

    def _names(self) -> Names:
        return self._columns
