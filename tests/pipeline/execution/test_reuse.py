"""More draws or trials continue the stored ones, and fewer are cut from them."""

import contextlib
from pathlib import Path

import netCDF4
import pytest
import xarray as xr
import yaml

import gpexp
from gpexp.io import checksums
from gpexp.pipeline.config import loading
from gpexp.pipeline.execution.compute import compute_here, tasks_of
from gpexp.pipeline.execution.gather import gather
from gpexp.pipeline.planning.plan import Plan

ROWS = "x,y\n" + "".join(f"{i * 7 % 23}.5,{'ab'[i % 2]}\n" for i in range(20))
STUDIES = {
    "learning_curves": "kernel: matern3/2, noise_variance: 0.1, n: [2, 9]",
    "designs": "kernel: rbf, noise_variance: 0.1, design: even, n: 3",
    "orthant": "problem: random_walk, dimension: 9, estimator: [monte_carlo, integ], samples: 8",
    "ground_truth": "dimension: 30, estimator: integ, samples: 300",
    "evidence": "dataset: t, files: {t: {path: t.csv, target: y}}, estimator: smc, alpha: 1, beta: [1, 2]",
    "classification": "dataset: t, files: {t: {path: t.csv, target: y}}, classifier: naive_bayes",
}


COUNTS = {"learning_curves": "draws", "designs": "draws", "classification": "folds"}


def planned(kind, count):
    Path("t.csv").write_text(ROWS)
    config = loading.check(
        yaml.safe_load(f"{kind}: {{a: {{{STUDIES[kind]}, {COUNTS.get(kind, 'trials')}: {count}}}}}")
    )
    Plan(config.studies).write_recipes()
    return config.studies[0]


def made(directory, kind, count):
    """The study without its times, and the repeats that had to be computed."""
    directory.mkdir(exist_ok=True)
    with contextlib.chdir(directory):
        study, computed = planned(kind, count), set()
        for cell in study.cells:
            if not Path(cell.path).exists():
                computed |= {index for part in tasks_of(cell, 1)[1] for index in part or ["once"]}
                compute_here(cell.path, "1", report=print)
        gather(str(study.recipe_path), study.path)
        return gpexp.open_results(study.path).drop_vars("cpu_seconds", errors="ignore"), computed


@pytest.mark.parametrize("kind", STUDIES)
def test_more_and_fewer_repeats_give_the_numbers_of_a_fresh_run(tmp_path, kind):
    few, _ = made(tmp_path / "up", kind, 2)
    extended, computed = made(tmp_path / "up", kind, 4)
    fresh, _ = made(tmp_path / "down", kind, 4)
    cut, recomputed = made(tmp_path / "down", kind, 2)
    xr.testing.assert_identical(extended, fresh)
    xr.testing.assert_identical(cut, few)
    assert {name: extended[name].dtype for name in extended} == {name: fresh[name].dtype for name in fresh}
    if kind == "classification":  # four folds are no extension of two
        assert (computed, recomputed) == ({"once", 0, 1, 2, 3}, {"once", 0, 1})
        assert fresh.scikit_learn_version
    else:
        assert (computed, recomputed) == ({2, 3}, set())


def test_a_damaged_beginning_is_computed_again(tmp_path):
    made(tmp_path, "learning_curves", 2)
    (cell,) = tmp_path.glob("results/cells/learning_curves/*.nc")
    cell.write_bytes(cell.read_bytes()[:100])
    assert made(tmp_path, "learning_curves", 3)[1] == {"once", 0, 1, 2}


def test_trials_of_another_version_of_a_library_are_not_continued(tmp_path):
    first, _ = made(tmp_path, "orthant", 2)
    for cell in tmp_path.glob("results/cells/orthant/*.nc"):
        with netCDF4.Dataset(cell, "a") as file:
            file.scipy_version = "0.1"
        checksums.append(cell, cell.name)
    assert made(tmp_path, "orthant", 2)[0].scipy_version == "0.1"
    longer, computed = made(tmp_path, "orthant", 3)
    assert (longer.scipy_version, computed) == (first.scipy_version, {"once", 0, 1, 2})
