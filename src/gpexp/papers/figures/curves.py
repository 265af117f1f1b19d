"""The paper's two figures."""

from string import ascii_lowercase

import xarray as xr
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gpexp.plots import looks, style
from gpexp.plots.statistics import over_draws
from gpexp.plots.style import SIZE_LABEL, key
from gpexp.studies.learning_curves.summary import GRID


def as_published(results: xr.Dataset) -> Figure:
    """Figures 1 and 2 of Opper & Vivarelli (1998), in their line styles."""
    figure, panels = style.panels(results, GRID, size=(4.2, 3.4), sharey=True)
    upper, lower = (looks.colour(0), looks.colour(1))
    for letter, (ax, cell) in zip(ascii_lowercase, panels, strict=False):
        for errors, colour in ((cell.generalization_error, upper), (cell.training_error, lower)):
            summary = over_draws(errors)
            ax.fill_between(
                cell.n, summary.mean_low, summary.mean_high, color=colour, alpha=0.35, linewidth=0
            )
            ax.loglog(cell.n, summary.mean, color=colour, linewidth=1)
            for edge in (summary.spread_low, summary.spread_high):
                ax.plot(cell.n, edge, color=colour, linestyle=":", linewidth=1)
        ax.plot(cell.n, cell.generalization_lower_bound, color=looks.ink(), linestyle="-.")
        ax.set_title(f"({letter}) {ax.get_title()}")
        ax.margins(x=0)
    style.label_edges(figure, SIZE_LABEL, "Bayes error")
    draws = results.sizes["seed"] * results.sizes["draw"]
    keys = [
        key("generalization error", color=upper),
        key("training error", color=lower),
        key(f"central 95% of {draws} training sets", linestyle=":"),
        Patch(color=looks.ink(), alpha=0.25, linewidth=0, label="95% interval of the mean"),
        key("bound (eq. 17)", linestyle="-."),
    ]
    style.legend(figure, keys)
    return figure
