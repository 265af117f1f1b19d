"""Value → colour and marker. A colour follows from the value alone, so it stays when others are added."""

import math
import re
import zlib
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_hex, to_rgb

Look = dict[str, Any]

# From Okabe and Ito's and from Tol's palettes, which were chosen for readers with colour blindness.
# Eleven is prime to the steps of the usual series: decades, 1-3-10, 1-2-5 and powers of two.
_PALETTE = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#332288", "#999933"),
    *("#56B4E9", "#E69F00", "#882255", "#999999"),
)  # and the colour of the text
# For users' names: each in turn is the furthest, in Oklab, from the palette and from those before it.
_SPARE = (
    *("#9900FF", "#335500", "#00DD00", "#FF22FF", "#0000FF", "#CC0099", "#7777FF", "#776655", "#66CC99"),
    *("#CCAAFF", "#7744AA", "#FF2266", "#BB0000", "#005566", "#FF9999", "#BB55DD", "#773300"),
)
MARKERS = "os^v<>PDhX*pd"
_SERIES = (
    "monte_carlo integ auto smc scipy - genz tilting series joe ep",
    "mcmc - - - - - - laplace",  # the classifier's methods, which never meet the two whose places they take
    "identity equicorrelated one_factor alternating near_one singular random_walk up_down markov_probit",
    "random even clustered repeated",
    "gp gp_ep gp_laplace gp_joe logistic lda qda svm random_forest gradient_boosting mlp",
    "rbf 0",  # zero has no logarithm
)
_PLACES = {name: place for names in _SERIES for place, name in enumerate(names.split()) if name != "-"}
_ALIKE = 0.2  # a distance between colours, in the unit cube


def ink() -> Any:
    """Black, or whatever the style writes with."""
    return matplotlib.rcParams["text.color"]


def paper() -> Any:
    return matplotlib.rcParams["axes.facecolor"]


def colour(place: int) -> str:
    """From the style's own cycle, as far as it has one."""
    cycle = matplotlib.rcParams["axes.prop_cycle"]
    own = [] if cycle == matplotlib.rcParamsDefault["axes.prop_cycle"] else cycle.by_key().get("color", [])
    place %= len(_PALETTE) + 1
    return to_hex(own[place] if place < len(own) else (*_PALETTE, ink())[place])


def look_of(value: Any) -> Look:
    if isinstance(value, int | float) and 0 < value < math.inf:
        # Ten steps to a decade. A number between two steps is paler, so that 9 differs from 10.
        steps = 10 * math.log10(value)
        place, is_between = round(steps), abs(steps - round(steps)) > 0.3
        shade = to_hex(0.6 * np.array(to_rgb(colour(place))) + 0.4) if is_between else colour(place)
        return {"color": shade, "marker": MARKERS[place % len(MARKERS)]}
    if (known := _place(str(value))) is not None:
        return {"color": colour(known), "marker": MARKERS[known % len(MARKERS)]}
    code = zlib.crc32(str(value).encode())
    return {"color": _SPARE[code % len(_SPARE)], "marker": MARKERS[code % len(MARKERS)]}


def _place(name: str) -> int | None:
    if order := re.fullmatch(r"bessel(\d+)", name):
        return int(order[1])
    if twice_nu := re.fullmatch(r"matern(\d+)/2", name):
        return (int(twice_nu[1]) + 1) // 2
    return _PLACES.get(name)


def are_alike(first: Look, second: Look) -> bool:
    return math.dist(to_rgb(first["color"]), to_rgb(second["color"])) < _ALIKE


def looks_of(values: Sequence[Any]) -> list[Look]:
    """There are more values than colours, so of two that look alike the later takes another marker."""
    looks: list[Look] = []
    for look in map(look_of, values):
        taken = {other["marker"] for other in looks if are_alike(look, other)}
        free = [marker for marker in look["marker"] + MARKERS if marker not in taken]
        looks.append(look | {"marker": free[0]} if free else look)
    return looks
