"""Ticks for logarithmic axes. Matplotlib's own, minor ones and mathtext, are half the cost of a figure."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.ticker import (
    Formatter,
    LogFormatterSciNotation,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
    StrMethodFormatter,
)

_LINEAR = MaxNLocator(4, steps=(1, 2, 5, 10))
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def power_of_ten(power: int) -> str:
    return "10" + str(power).translate(_RAISED)


class _RoundValues(LogLocator):
    """Powers of ten; on a short axis, the round numbers between them too."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        low, high = sorted((vmin, vmax))
        decades = math.log10(high / low) if low > 0 else math.inf
        if decades >= 2:
            return super().tick_values(vmin, vmax)
        steps, first = (1, 3) if decades > 1.3 else (1, 2, 5), math.floor(math.log10(low))
        values = (step * 10.0**power for power in range(first, first + 3) for step in steps)
        if len(inside := [value for value in values if low <= value <= high]) > 1:
            return inside
        return [value for value in _LINEAR.tick_values(low, high) if low <= value <= high]


class _Powers(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Any) -> list[str]:
        parts = [f"{value:.6e}".partition("e") for value in values]
        pairs = [(float(mantissa), int(power or 0)) for mantissa, _, power in parts]
        if any(mantissa != 1 for mantissa, _ in pairs) and all(-5 < power < 5 for _, power in pairs):
            return [f"{value:g}" for value in values]
        return [f"{mantissa:g}×" * (mantissa != 1) + power_of_ten(power) for mantissa, power in pairs]


def thin_out(ax: Axes) -> None:
    """Unless the style asks for minor ticks or for mathtext."""
    rc: Any = matplotlib.rcParams
    for letter, axis in (("x", ax.xaxis), ("y", ax.yaxis)):
        is_default = isinstance(axis.get_major_formatter(), LogFormatterSciNotation)
        if is_default and not rc[f"{letter}tick.minor.visible"]:
            axis.set_major_locator(_RoundValues())
            axis.set_minor_locator(NullLocator())
            if not (rc["axes.formatter.use_mathtext"] or rc["text.usetex"]):
                axis.set_major_formatter(_Powers())


def plain_ticks(ax: Axes, subs: tuple[float, ...]) -> None:
    ax.yaxis.set_major_locator(LogLocator(subs=subs, numticks=20))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    if not matplotlib.rcParams["ytick.minor.visible"]:
        ax.yaxis.set_minor_locator(NullLocator())
