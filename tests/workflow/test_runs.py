"""Real Snakemake runs on real local clusters."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import ROOT, command, jobs, run, write_config

import gpexp
from gpexp.experiments import config
from gpexp.experiments.plan import Plan
from gpexp.plots.catalogue import PUBLISHED

CONFIG = """
learning_curves:
  my study.v2:
    kernel: [rbf, bessel2]
    noise_variance: [1e-1, 1]
    dimension: 2
    seed: [0, 9223372036854775807]
    n: 300
    sizes: [1, 20, 300]
    draws: 3
orthant:
  trials:
    problem: [identity, random_walk]
    dimension: 12
    estimator: [integ, monte_carlo]
    samples: 3000
    seed: [0, 1]
    trials: 12
"""
STUDIES = ["results/learning_curves/my study.v2.nc", "results/orthant/trials.nc"]
ONE_CELL = "learning_curves: {one: {kernel: rbf, noise_variance: 1, n: 5, draws: 2}}\n" + (
    "orthant: {two: {problem: identity, dimension: 2, estimator: integ, samples: 100, trials: 2}}"
)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    directory = write_config(tmp_path_factory.mktemp("a user's $HOME"), CONFIG)
    run(directory, "--cores", 2)
    return directory


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy")


def test_a_users_config_gives_its_own_files_and_no_others(finished):
    figures = sorted(path.name for path in (finished / "results" / "figures").iterdir())
    assert figures == [
        f"{stem}.{end}"
        for stem in ("learning_curves_my study.v2", "orthant_trials")
        for end in ("pdf", "png")
    ]
    assert len(list((finished / "results" / "cells").rglob("*.nc"))) == 16


def test_the_curves_are_the_librarys(finished):
    study = xr.load_dataset(finished / STUDIES[0])
    assert study.training_error.dims == (
        "kernel",
        "lengthscale",
        "dimension",
        "noise_variance",
        "seed",
        "draw",
        "n",
    )
    assert study.entropic_upper_bound.dims == ("kernel", "lengthscale", "dimension", "noise_variance", "n")
    assert study.attrs["gpexp_format"] == 1
    assert study.attrs["numpy_version"] == np.__version__
    assert json.loads(study.attrs["settings"])["draws"] == 3
    assert all(variable.attrs["long_name"] for variable in study.variables.values())
    options = {"noise_variance": 0.1, "dimension": 2, "seed": 2**63 - 1}
    direct = gpexp.learning_curve(gpexp.Matern(1.5), 300, sizes=[1, 20, 300], draws=3, **options)
    xr.testing.assert_equal(study.sel(kernel="bessel2", lengthscale=1, **options, drop=True), direct)


def test_failed_trials_are_counted_and_kept_out_of_the_mse(finished):
    study = gpexp.open_results(finished / STUDIES[1])
    assert study.exact_log_probability.dims == ("problem", "dimension")
    assert study.mse.dims == study.predicted_mse.dims == ("problem", "dimension", "estimator", "samples")
    cell = study.sel(problem="identity", estimator="monte_carlo").squeeze()
    failed = (cell.status == "failed").values
    assert 0 < cell.failure_rate == failed.mean() < 1
    assert cell.mse == pytest.approx(np.mean((cell.log_probability.values[~failed] + 12 * np.log(2)) ** 2))
    predicted = study.predicted_mse.sel(problem="identity").squeeze()
    np.testing.assert_allclose(predicted, [12 / 3000, (2**12 - 1) / 3000])


def test_the_table_has_both_intervals(finished):
    row = pd.read_csv(finished / "results/tables/learning_curves_my study.v2.csv").iloc[2]
    draws = gpexp.open_results(finished / STUDIES[0]).generalization_error.values[0, 0, 0, 0, :, :, 2].ravel()
    assert (row.kernel, row.n) == ("rbf", 300)
    assert row.generalization_mean_high == pytest.approx(
        draws.mean() + 2.5706 * draws.std(ddof=1) / 6**0.5, 1e-4
    )
    assert draws.min() < row.generalization_spread_low < np.sort(draws)[1]


def test_a_second_run_does_nothing_even_without_snakemakes_records(copy):
    assert "Nothing to be done" in run(copy)
    shutil.rmtree(copy / ".snakemake")
    assert "Nothing to be done" in run(copy)


def test_one_worker_gives_the_numbers_of_two_under_plain_snakemake(finished, tmp_path):
    arguments = [
        "--snakefile",
        ROOT / "Snakefile",
        "--cores",
        1,
        "--configfile",
        finished / "config/config.yaml",
    ]
    status, output = command(*STUDIES, *arguments, module="snakemake", cwd=tmp_path)
    assert status == 0, output
    for study in STUDIES:
        one, two = (
            gpexp.open_results(d / study).drop_vars("cpu_seconds", errors="ignore")
            for d in (tmp_path, finished)
        )
        xr.testing.assert_identical(one, two)


def test_only_new_cells_are_computed_and_no_study_is_stale(copy):
    write_config(copy, CONFIG.replace("[1e-1, 1]", "[1.0, 0.5, 0.1]"))
    output = run(copy, *STUDIES)
    assert [jobs(output, rule) for rule in ("learning_curves_cell", "orthant_cell", "gather")] == [4, 0, 1]

    shutil.rmtree(copy / ".snakemake")
    write_config(copy, CONFIG.replace("[1e-1, 1]", "0.5").replace("  trials:\n", "  renamed:\n"))
    output = run(copy, STUDIES[0], "results/orthant/renamed.nc")
    assert [jobs(output, rule) for rule in ("learning_curves_cell", "orthant_cell", "gather")] == [0, 0, 2]
    assert list(gpexp.open_results(copy / STUDIES[0]).noise_variance) == [0.5]


def test_an_edit_reruns_what_depends_on_it(tmp_path):
    tree = tmp_path / "tree"
    for part in ("src", "workflow"):
        shutil.copytree(ROOT / part, tree / part)
    shutil.copy(ROOT / "Snakefile", tree)
    write_config(tree, ONE_CELL)
    env = os.environ | {"PYTHONPATH": str(tree / "src")}
    run(tree, env=env)

    def after_appending(module, line):
        source = tree / "src" / "gpexp" / module
        source.write_text(f"{source.read_text()}\n{line}\n")
        output = run(tree, "--dry-run", env=env)
        return [output.count(f"rule {rule}:") for rule in ("learning_curves_cell", "orthant_cell", "summary")]

    assert after_appending("kernels.py", "# a comment") == [0, 0, 0]
    assert after_appending("orthant/monte_carlo.py", "UNUSED = 1") == [0, 0, 0]
    assert after_appending("plots/style.py", "UNUSED = 1") == [0, 0, 2]
    assert after_appending("orthant/integ.py", "UNUSED = 1") == [0, 1, 2]
    assert after_appending("regression/posterior.py", "UNUSED = 1") == [1, 1, 2]


def test_the_wheel_runs_every_rule_outside_the_checkout(tmp_path):
    """config/quick.yaml, with a copy of the committed figures in place as in a fresh clone."""
    assert (
        command("build", "--target", "wheel", "--directory", tmp_path, module="hatchling", cwd=ROOT)[0] == 0
    )
    site, work = tmp_path / "site packages", tmp_path / "work"
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site, "zip")
    env = os.environ | {"PYTHONPATH": str(site)}
    script = "from gpexp.experiments.bundle import SNAKEFILE; print(SNAKEFILE)"
    assert str(site) in subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    (work / "results" / "figures").mkdir(parents=True)
    (work / "results" / "figures" / "figure1.png").write_text("committed")

    quick = site / "gpexp" / "bundled" / "config" / "quick.yaml"
    run(work, "--configfile", quick, env=env)
    assert all((work / path).stat().st_size for path in Plan(config.load([quick]).studies).outputs())
    for figure in PUBLISHED:
        assert (work / "results" / "figures" / f"{figure}.png").read_bytes().startswith(b"\x89PNG")


def test_a_users_table_joins_a_study_and_is_followed_by_its_contents(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=60)}).assign(kind=lambda rows: np.where(rows.x > 0, "a", "b"))
    frame.to_csv(tmp_path / "my data.csv", sep=";", decimal=",", index=False)
    files = "{mine: {path: my data.csv, target: kind}}"
    write_config(
        tmp_path,
        f"classification: {{own: {{dataset: [mine, crabs], files: {files}, classifier: lda, folds: 3}}}}",
    )
    study = "results/classification/own.nc"
    run(tmp_path.parent, study, "--directory", tmp_path.name)
    results = gpexp.open_results(tmp_path / study)
    assert list(results.rows) == [60, 200]
    assert results.error_rate.sel(dataset="mine").mean() < 0.15

    frame.to_csv(tmp_path / "my data.csv", index=False)
    assert "Nothing to be done" in run(tmp_path, study)
    frame[:50].to_csv(tmp_path / "my data.csv", index=False)
    assert jobs(run(tmp_path, study), "classification_cell") == 1
    assert list(gpexp.open_results(tmp_path / study).rows) == [50, 200]
