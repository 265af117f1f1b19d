"""What a claim is, and the statistics that its tests share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import xarray as xr

from gpexp.plots.statistics import over_draws

DECISIVE = 2  # 95% margins: the worst of many comparisons must be this far on the wrong side


class Finding(NamedTuple):
    holds: bool | None  # None if the results cannot tell
    quantity: str
    value: float
    margin: float  # the half-width of a 95% interval
    remark: str = ""


class UntestableError(Exception):
    """The study lacks the settings that the claim is about."""


class Claim(NamedTuple):
    place: str
    text: str
    studies: tuple[tuple[str, str], ...] = ()
    test: Callable[..., Finding] | str = ""  # or why there is none


class Measure(NamedTuple):
    """Means with their 95% margins."""

    value: xr.DataArray
    margin: xr.DataArray

    @classmethod
    def of(cls, draws: xr.DataArray) -> "Measure":
        summary = over_draws(draws)
        return cls(summary.mean, summary.mean_high - summary.mean)

    def at_least(self, scores: Any = None) -> tuple[float, float]:
        """The value and margin where the scores are lowest: by default, the values themselves."""
        scores = self.value if scores is None else scores
        if scores.isnull().all():
            raise UntestableError
        place = scores.argmin(...) if scores.ndim else {}
        return self.value.isel(place).item(), self.margin.isel(place).item()


def share(events: xr.DataArray) -> tuple[float, float]:
    """A proportion, and the further end of Wilson's 95% interval."""
    count, value = events.size, events.mean().item()
    centre = (value + 1.92 / count) / (1 + 3.84 / count)
    half = 1.96 * math.sqrt(value * (1 - value) / count + 0.96 / count**2) / (1 + 3.84 / count)
    return value, abs(centre - value) + half
