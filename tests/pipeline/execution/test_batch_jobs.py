"""What a batch job is given and does. scripts/try_slurm.py runs them on a real Slurm."""

import pytest
import xarray as xr
from support import command

import gpexp


def curve(settings):
    return f"learning_curves: {{a: {{kernel: rbf, noise_variance: 1, {settings}}}}}"


@pytest.mark.parametrize("threads", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_job_without_a_dispatcher_computes_its_cell(cells_of, threads):
    (cell,) = cells_of(curve("n: 20, draws: 5"))
    assert command("log", "cell", cell, threads, module="gpexp.pipeline.execution.job") == (0, "")
    xr.testing.assert_equal(
        xr.load_dataset(cell), gpexp.learning_curve(gpexp.RBF(), 20, noise_variance=1, draws=5)
    )
