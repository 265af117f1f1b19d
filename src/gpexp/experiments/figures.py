"""Study file → figure and table files."""

from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from gpexp.io.atomic import replacing
from gpexp.io.results import open_results
from gpexp.plots import bounds, classification, curves, evidence, ground_truth, orthant
from gpexp.plots.catalogue import PUBLISHED, PUBLISHED_TABLES, Entry
from gpexp.plots.style import STYLE

# The module named after a kind of study has its `summary` figure and its `table`.
_MODULES = {
    m.__name__.rpartition(".")[2]: m for m in (bounds, classification, evidence, ground_truth, orthant)
}
_MODULES |= {"curves": curves, "learning_curves": curves}


def summarise(study: str, png: str, pdf: str, csv: str) -> None:
    results, module = open_results(study), _MODULES[Path(study).parent.name]
    with matplotlib.style.context(["default", STYLE]):
        _save(module.summary(results), png, pdf)
    _write(module.table(results), csv)


def draw(figure: str, study: str, png: str, pdf: str) -> None:
    with matplotlib.style.context(["default", STYLE]):
        _save(_make(PUBLISHED[figure], study), png, pdf)


def tabulate(table: str, study: str, csv: str) -> None:
    _write(_make(PUBLISHED_TABLES[table], study), csv)


def _make(entry: Entry, study: str) -> Any:
    module, function = entry.maker.split(".")
    return getattr(_MODULES[module], function)(open_results(study))


def _write(table: pd.DataFrame, csv: str) -> None:
    with replacing(Path(csv)) as temporary:
        table.to_csv(temporary, index=False, float_format="%.6g")


def _save(figure: Figure, png: str, pdf: str) -> None:
    """Without dates or versions, so that the same numbers give the same bytes."""
    with replacing(Path(png)) as temporary:
        figure.savefig(temporary, format="png", metadata={"Software": None})
    figure.set_layout_engine("none")  # laying out is most of the cost, and is done
    with replacing(Path(pdf)) as temporary:
        figure.savefig(
            temporary, format="pdf", metadata=dict.fromkeys(("Creator", "Producer", "CreationDate"))
        )
