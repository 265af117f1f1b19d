"""The public class."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gpexp import checks
from gpexp.checks import Array
from gpexp.input_names import Names, agreed_names, names_along, positions
from gpexp.orthant.constants import lost_beside
from gpexp.orthant.factors.form import FactorForm, without_residues
from gpexp.orthant.forms.structured import Described
from gpexp.orthant.question import per_variable
from gpexp.orthant.rounding import precision_of

_MOST_FACTORS = 1000


class Factors(Described):
    """The covariance loadings @ loadings.T + diag(variances), to be given as `cov` without forming it.

    Given the k factors the variables are independent, so a sample costs N·k and N may be in the millions.
    `numpy.asarray` gives the matrix of one with up to 10,000 variables.

    Parameters
    ----------
    loadings : (N, k) array or data frame, or (N,) array for one factor
        A row for each variable. Any rank will do; the lesser of N and k is at most 1,000. A data frame's
        index names the variables, and a Series of limits or means is then matched to it.
    variances : float or (N,) array
        Of each variable's own noise: variances, not standard deviations. They may be 0.

    Examples
    --------
    With all correlations 1/2, the orthant of N variables has the probability 1/(N + 1).

    >>> cov = gpexp.Factors(np.full(19_999, 0.5**0.5), 0.5)
    >>> f"{gpexp.orthant_probability(cov, seed=0).probability:.2e}"
    '5.00e-05'
    """

    def __init__(self, loadings: ArrayLike, variances: ArrayLike) -> None:
        if sparse.issparse(loadings):
            checks.require_memory(
                f"loadings of shape {np.shape(loadings)}", 6 * np.prod(np.shape(loadings), dtype=float)
            )
            loadings = sparse.coo_array(loadings).toarray()
        rows = checks.real_array("loadings", loadings)
        if rows.ndim not in (1, 2) or not len(rows):
            raise ValueError(
                f"loadings must have a row for each variable and a column for each factor; "
                f"it has shape {rows.shape}"
            )
        rows = rows[:, None] if rows.ndim == 1 else rows
        if min(rows.shape) > _MOST_FACTORS:
            raise ValueError(
                f"loadings has {rows.shape[1]:,} columns; the limit is {_MOST_FACTORS:,} factors. For more, "
                "give cov as a matrix"
            )
        if np.ndim(variances) == 1 and np.size(variances) == rows.shape[1] != len(rows):
            raise ValueError(
                f"variances has {rows.shape[1]} entries, but loadings of shape {rows.shape} has a row "
                f"for each of {len(rows)} variables; if the variables are its columns, transpose it"
            )
        noise = per_variable("variances", variances, len(rows), "row of loadings", allow_infinite=False)
        own = names_along(variances, 0)
        self._labels = agreed_names({"loadings": names_along(loadings, 0), "variances": own}, "variables")
        noise = noise[positions(own, self._labels)]
        # What is left of a variance when the factors' share is taken from it may be below 0 by rounding.
        with np.errstate(over="ignore"):
            lost = lost_beside(np.square(rows).sum(axis=1), precision_of(rows))
        noise[(noise < 0) & (noise >= -lost)] = 0
        if noise.min() < 0:
            raise ValueError(
                f"variances must not be negative; variances[{noise.argmin()}] is {noise.min():g}"
            )
        self._loadings, self._variances = rows, noise
        self._loadings.flags.writeable = self._variances.flags.writeable = False

    @property
    def loadings(self) -> Array:
        """(N, k), read-only."""
        return self._loadings

    @property
    def variances(self) -> Array:
        """(N,), read-only."""
        return self._variances

    @property
    def shape(self) -> tuple[int, int]:
        """Of the covariance matrix."""
        return len(self._variances), len(self._variances)

    def __repr__(self) -> str:
        return f"<Factors with loadings of shape {self._loadings.shape}>"

    def _names(self) -> Names:
        return self._labels

    def _form(self) -> FactorForm:
        return self._made

    @cached_property
    def _made(self) -> FactorForm:
        return without_residues(self._loadings, np.sqrt(self._variances))
