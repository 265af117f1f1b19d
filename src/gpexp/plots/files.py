"""Figure → files."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from gpexp.io.atomic import replacing

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,  # or each drawing measures the ticks again, to place the title above them
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
}
# Whatever the style says: labels are not LaTeX, and each figure brings its own layout.
_FIXED: dict[Any, Any] = dict.fromkeys(
    ("text.usetex", "figure.autolayout", "figure.constrained_layout.use"), False
)
# Without dates or versions, so that the same numbers give the same bytes.
FORMATS = {
    ".png": {"Software": None},
    ".pdf": dict.fromkeys(("Creator", "Producer", "CreationDate")),
    ".svg": dict.fromkeys(("Creator", "Date")),
}


def styles_in(recipe: str) -> list[str]:
    """The config's `style`, as a run has recorded it."""
    return json.loads(Path(recipe).read_text())["style"]


def save_figure(draw: Callable[[], Figure], *paths: Path, styles: Sequence[str] = ()) -> None:
    """Drawn in these styles on top of the project's, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", STYLE, *styles, _FIXED]):
        figure = draw()
        # With an engine, even the placeholder "none", each savefig would draw the figure twice.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        for path in paths:
            suffix = path.suffix.lower()
            with replacing(path) as temporary:
                figure.savefig(temporary, format=suffix[1:], metadata=FORMATS[suffix])
