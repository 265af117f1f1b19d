"""Study file → figure and table files."""

from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from gpexp.io.atomic import replacing
from gpexp.io.results import open_results
from gpexp.plots import bounds, curves, orthant, tables
from gpexp.plots.catalogue import PUBLISHED
from gpexp.plots.style import STYLE

_MODULES = {"bounds": bounds, "curves": curves, "orthant": orthant}


def summarise(study: str, png: str, pdf: str, csv: str) -> None:
    results = open_results(study)
    is_orthant = "estimator" in results.dims
    with matplotlib.style.context(["default", STYLE]):
        _save((orthant if is_orthant else curves).summary(results), png, pdf)
    table = tables.estimators(results) if is_orthant else tables.learning_curves(results)
    with replacing(Path(csv)) as temporary:
        table.to_csv(temporary, index=False, float_format="%.6g")


def draw(figure: str, study: str, png: str, pdf: str) -> None:
    module, function = PUBLISHED[figure].drawing.split(".")
    with matplotlib.style.context(["default", STYLE]):
        _save(getattr(_MODULES[module], function)(open_results(study)), png, pdf)


def _save(figure: Figure, png: str, pdf: str) -> None:
    """Without dates or versions, so that the same numbers give the same bytes."""
    with replacing(Path(png)) as temporary:
        figure.savefig(temporary, format="png", metadata={"Software": None})
    figure.set_layout_engine("none")  # laying out is most of the cost, and is done
    with replacing(Path(pdf)) as temporary:
        figure.savefig(
            temporary, format="pdf", metadata=dict.fromkeys(("Creator", "Producer", "CreationDate"))
        )
