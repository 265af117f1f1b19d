"""`auto` solves a walk exactly, and the estimators' study must show that beside the samplers."""

import numpy as np
import pytest
import xarray as xr

from gpexp.papers.figures import orthant
from gpexp.studies.orthant import summary, tasks

AXES = {
    "problem": ["random_walk"],
    "dimension": [10],
    "estimator": ["auto", "smc", "integ"],
    "samples": [1024],
    "seed": [0],
}


@pytest.fixture(scope="module")
def results():
    first = {axis: values[0] for axis, values in AXES.items()}
    rows = [
        [tasks.trial(**first | {"estimator": name}, trial=trial) for trial in range(6)]
        for name in AXES["estimator"]
    ]
    columns = {
        key: (
            [*AXES, "trial"],
            np.reshape([[trial[key] for trial in row] for row in rows], (1, 1, 3, 1, 1, 6)),
        )
        for key in rows[0][0]
    }
    data = xr.Dataset(columns, AXES | {"trial": range(6)}).assign(
        tasks.exact("random_walk", 10) | {"predicted_mse": np.nan}
    )
    mse = (summary.errors(data) ** 2).mean(["seed", "trial"])
    return data.assign(mse=mse, failure_rate=0 * mse)


def test_only_auto_is_exact(results):
    table = summary.table(results).set_index("estimator")
    assert table.rmse["auto"] < 1e-12 < 1e-5 < table.rmse[["smc", "integ"]].min()
    assert table.coverage["auto"] == 1


def test_the_figures_keep_the_samplers_scale(results):
    exact, *sampled = (text.get_text() for text in orthant.coverage_table(results).axes[0].texts)
    assert exact == "exact"
    assert all("%" in text for text in sampled)
    assert orthant.mse_against_time(results).axes[0].get_ylim()[0] > 1e-13
