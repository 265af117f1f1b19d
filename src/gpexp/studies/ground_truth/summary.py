"""The classifier's methods against exact probabilities and evidence."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from gpexp.plots.facets import Facets, View, need, with_dimensions
from gpexp.plots.statistics import TRIALS
from gpexp.plots.tables import frame

CONVERGED = 0.01  # the mean error of the probabilities under which a run counts as right
_APPROXIMATIONS = ("ep", "laplace", "joe")  # which take no samples


def _scores(results: xr.Dataset) -> xr.Dataset:
    return xr.Dataset(
        {
            "mean_cpu_seconds": results.cpu_seconds.mean(TRIALS),
            "probability_error": results.probability_error.mean(TRIALS),
            "evidence_rmse": np.sqrt(((results.log_evidence - results.exact_log_evidence) ** 2).mean(TRIALS)),
            "converged": (results.probability_error < CONVERGED).mean(TRIALS),
            "warned": (results.status == "doubtful").mean(TRIALS),
            "failed": (results.status == "failed").mean(TRIALS),
        }
    )


def table(results: xr.Dataset) -> pd.DataFrame:
    return frame(_scores(results), ["dimension", "estimator", "samples"])


def plot(results: xr.Dataset, view: View) -> Figure:
    """Against time; a line joins the sample counts, or the dimensions if the caller splits by the counts."""
    need(results, "cpu_seconds", "probability_error", "log_evidence", "exact_log_evidence", "status")
    quantities = {
        "probability_error": "mean error of the probabilities",
        "evidence_rmse": "RMSE of the log evidence",
        "converged": f"share of runs with a mean error under {CONVERGED}",
    }
    along, other = ("dimension", "samples") if "samples" in (view.hue, view.col) else ("samples", "dimension")
    scores = _scores(with_dimensions(results, [along, *TRIALS]))
    axes = ["estimator", other, *{along}.intersection([view.hue, view.col])]
    facets = Facets(
        scores, view, axes=axes, inner=[along], hue="estimator", quantities=quantities, size=(3.3, 3)
    )
    for ax, panel, name in facets.panels:
        for cell, look in facets.lines(panel):
            is_approximation = "estimator" in cell.coords and cell.estimator.item() in _APPROXIMATIONS
            cell = cell.mean() if is_approximation and along == "samples" else cell
            ax.plot(cell.mean_cpu_seconds, cell[name], **look)
        ax.set_xscale("log")
        if name == "converged":
            ax.set_ylim(-0.05, 1.05)
        elif (panel[name] > 0).any():
            ax.set_yscale("log")
    return facets.finish("CPU seconds to fit and predict")
