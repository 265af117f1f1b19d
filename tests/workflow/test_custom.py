"""Users' code and data in real runs."""

import os
import shutil

import pandas as pd
import pytest
import xarray as xr
from support import cells, command, failure, run, scheduler_in, worker_of, write_config

import gpexp

STUDY, EXPERIMENT = "results/orthant/a.nc", "results/experiments/e.nc"
CONFIG = """
custom:
  problems: {pair: {cov: data/cov.csv, log_probability: -1}}
  estimators: {mine: code.py:mine}
orthant: {a: {problem: pair, estimator: mine, samples: [1, 2], trials: 12}}
experiments: {e: {function: coverage.py:run, grid: {file: data/shift.txt}, repeats: 3}}
"""
COVERAGE = """
import numpy as np

def run(file, rng):
    import numba  # which tries to import a module called coverage
    return np.loadtxt(file) + rng.random()
"""
CODE = """
import numpy as np
import helper

class Own(Exception):
    pass

def mine(cov, lower, upper, samples, rng):
    print("some chatter" * 1000)
    if samples == 3:
        raise Own("three")
    return helper.SHIFT - cov[0, 1] - np.loadtxt("data/shift.txt"), rng.random()
"""


def test_init_overwrites_none_of_the_example_and_writes_all_or_nothing(tmp_path):
    (tmp_path / "problems.py").write_text("mine")
    status, output = command("init", "--custom", tmp_path)
    assert (status, "problems.py exists already" in output) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.slow
def test_the_example_of_init_runs(tmp_path):
    assert command("init", "--custom", tmp_path)[0] == 0
    run(tmp_path, "--cores", 1)
    table = pd.read_csv(tmp_path / "results/tables/orthant_mine.csv")
    assert len(table) == 27
    sums = pd.read_csv(tmp_path / "results/tables/experiments_sums.csv").query("law == 'normal'")
    assert abs(sums.covered_mean.mean() - 0.95) < 4 * (0.95 * 0.05 / 600) ** 0.5
    assert ((table.reference_error > 0) == (table.problem != "maximum")).all()
    assert (table.rmse < 0.1).all()
    assert table[table.estimator == "ghk"].coverage.mean() > 0.85
    assert gpexp.open_results(tmp_path / "results/classification/mine.nc").error_rate.max() < 0.1


@pytest.mark.slow
def test_workers_that_share_no_disk_get_the_code_and_follow_its_edits(tmp_path):
    work = write_config(tmp_path / "work", CONFIG)
    (work / "data").mkdir()
    files = {"code.py": CODE, "helper.py": "SHIFT = -1", "data/cov.csv": "9,2\n2,9", "data/shift.txt": "4"}
    for name, text in (files | {"coverage.py": COVERAGE}).items():
        (work / name).write_text(text)
    alone = shutil.copytree(work, tmp_path / "alone")

    with scheduler_in(tmp_path) as scheduler, worker_of(scheduler, tmp_path / "worker"):
        (tmp_path / "worker" / "helper.py").write_text("SHIFT = -100")  # an old copy must not be used
        assert scheduler.address.startswith("tcp://127.0.0.1:")
        dask = f"dask: {{scheduler: '{scheduler.address}'}}"
        write_config(work, CONFIG.replace("trials: 12", "trials: 5") + dask)
        run(work, STUDY)
        assert (gpexp.open_results(work / STUDY).log_probability == -7).all()

        for folder in (work, alone):
            (folder / "helper.py").write_text("SHIFT = -2")
        write_config(work, CONFIG + dask)
        run(work, STUDY, EXPERIMENT)
        study, finished = gpexp.open_results(work / STUDY), cells(work)
        assert (study.log_probability == -8).all()

        write_config(work, CONFIG.replace("[1, 2]", "[1, 2, 3]") + dask)
        output = failure(work, STUDY)
        assert "problem pair, dimension 2, estimator mine, samples 3, seed 0, trial " in output
        assert "code.py, line 11, in mine: Own: three" in output
        (log,) = work.glob("results/logs/cells/orthant/*samples=3,*")
        assert 'raise Own("three")' in log.read_text()
        assert cells(work) == finished

    status, output = command("run", STUDY, EXPERIMENT, "--cores", 1, cwd=alone)
    assert (status, "chatter" in output) == (0, False)
    fresh = gpexp.open_results(alone / STUDY)
    xr.testing.assert_identical(study.drop_vars("cpu_seconds"), fresh.drop_vars("cpu_seconds"))

    xr.testing.assert_identical(*(gpexp.open_results(folder / EXPERIMENT) for folder in (work, alone)))

    for cell in (min(cells(alone)), max(cells(alone))):  # one of each, as a batch job computes it
        before = xr.load_dataset(cell).drop_vars("cpu_seconds", errors="ignore")
        cell.unlink()
        arguments = "log", "cell", cell.relative_to(alone), 2
        assert command(*arguments, module="gpexp.pipeline.execution.job", cwd=alone)[0] == 0
        xr.testing.assert_equal(xr.load_dataset(cell)[[*before]], before)


@pytest.mark.slow
def test_a_forced_cell_owes_nothing_to_shorter_or_longer_ones_and_they_do_not_come_back(tmp_path):
    """Its value is from the environment, which no digest follows."""
    (tmp_path / "m.py").write_text("import os\nf = lambda *arguments: -int(os.environ['VALUE'])")

    def values(trials, value, *options):
        study = f"problem: identity, dimension: 2, estimator: x, samples: 1, trials: {trials}"
        write_config(tmp_path, f"custom: {{estimators: {{x: m.py:f}}}}\northant: {{a: {{{study}}}}}")
        run(tmp_path, STUDY, "--cores", 1, *options, env=os.environ | {"VALUE": str(value)})
        return (-gpexp.open_results(tmp_path / STUDY).log_probability.values.ravel()).tolist()

    assert values(2, 1) == [1, 1]
    (shorter,) = cells(tmp_path)
    assert values(4, 2) == [1, 1, 2, 2]
    assert values(4, 3, "--forceall") == [3] * 4
    assert values(2, 9) == [3, 3]
    assert values(3, 4, "--forcerun", shorter.relative_to(tmp_path)) == [4] * 3
    assert values(1, 5, "--forcerun", "orthant_cell") == [5]
    assert len(cells(tmp_path)) == 1
