"""Study files → a published figure or table."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from gpexp.io.results import open_results
from gpexp.papers.catalogue import PUBLISHED, PUBLISHED_TABLES, Exhibit
from gpexp.plots.files import save_figure, styles_in
from gpexp.plots.style import settle
from gpexp.plots.tables import save_table


def draw(name: str, png: str, pdf: str, style: str, *studies: str) -> None:
    def settled() -> Figure:
        figure = make(PUBLISHED[name], studies)
        settle(figure.axes)
        return figure

    save_figure(settled, Path(png), Path(pdf), styles=styles_in(style))


def tabulate(table: str, csv: str, *studies: str) -> None:
    save_table(make(PUBLISHED_TABLES[table], studies), Path(csv))


def make(exhibit: Exhibit, studies: Sequence[str]) -> Any:
    maker = getattr(import_module(exhibit.module), exhibit.maker.partition(".")[2])
    return maker(*map(open_results, studies))
