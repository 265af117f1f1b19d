import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure

from gpexp.orthant.methods import METHODS
from gpexp.plots import ticks
from gpexp.plots.looks import are_alike, look_of, looks_of
from gpexp.studies.orthant.definition import AXES


@pytest.mark.parametrize(
    "values",
    [
        [10.0**power for power in range(-8, 3)],
        [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10],
        [3, 10, 30, 100, 300, 1000],
        [2**power for power in range(6, 17)],
        range(11),
        METHODS,
        ["mcmc", "laplace", "auto", "smc", "integ", "ep", "joe"],
        AXES["problem"].get("enum", ["identity", "singular"]),
        ["rbf", "bessel1", "bessel2", "bessel3", "bessel4"],
    ],
)
def test_usual_values_have_colours_of_their_own(values):
    colours = [look_of(value)["color"] for value in values]
    assert len({*colours}) == len(colours)


def test_any_values_keep_their_colours_and_can_be_told_apart():
    rng = np.random.default_rng(0)
    for _ in range(30):
        names = [*METHODS, *(f"mine{number}" for number in rng.choice(1000, 6, replace=False))]
        for values in (rng.permutation(names).tolist(), (10 ** rng.normal(size=12)).tolist()):
            looks = looks_of(values)
            assert [look["color"] for look in looks[5:]] == [look["color"] for look in looks_of(values[5:])]
            for first, second in itertools.combinations(looks, 2):
                assert not are_alike(first, second) or first["marker"] != second["marker"]


def test_a_logarithmic_axis_of_any_length_has_ticks_that_say_their_values():
    rng, ax = np.random.default_rng(0), Figure().subplots()
    ax.set_xscale("log")
    ticks.thin_out(ax)
    lowered = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
    for _ in range(200):
        low = 10 ** rng.uniform(-12, 8)
        ax.set_xlim(low, high := low * 10**10 ** rng.uniform(-2, 1.3))
        places = ax.xaxis.get_majorticklocs()
        assert sum(low <= place <= high for place in places) >= 2, (low, high)
        for place, text in zip(places, ax.xaxis.get_major_formatter().format_ticks(places), strict=True):
            if text != text.translate(lowered):
                text = text.replace("×10", "e") if "×" in text else f"1e{text[2:]}"
            assert float(text.translate(lowered)) == pytest.approx(place, rel=1e-6)
