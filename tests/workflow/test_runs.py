"""Real Snakemake runs on real local clusters."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import ROOT, command, jobs, run, write_config

import gpexp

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


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    directory = write_config(tmp_path_factory.mktemp("a user's $HOME"), CONFIG)
    status, output = command("report", "--cores", 2, cwd=directory)
    assert status == 0, output
    return directory


@pytest.mark.slow
def test_a_users_config_gives_its_own_files_and_no_others(finished):
    figures = sorted(path.name for path in (finished / "results" / "figures").iterdir())
    assert figures == [
        f"{stem}.{end}"
        for stem in ("learning_curves_my study.v2", "orthant_trials")
        for end in ("pdf", "png")
    ]
    assert len(list((finished / "results" / "cells").rglob("*.nc"))) == 16
    assert not (finished / "results" / "tables" / "claims.csv").exists()
    report = (finished / "results" / "report.html").read_text()
    assert "no claim of the two sources is tested" in report
    assert "learning_curves_my study.v2.png" in report
    assert "system-message" not in report  # how a fault in a caption shows


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_users_inputs_join_a_study_by_the_names_of_their_columns(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)).round(2), columns=["a", "b"])
    frame.to_csv(tmp_path / "test.csv", sep=";", decimal=",")
    frame[["b", "a"]][:9].to_csv(tmp_path / "train.csv", index=False)
    laws = "inputs: test.csv, training_inputs: {path: train.csv, autocorrelation: 0.5}"
    model = "kernel: bessel2, lengthscale: 2, lengthscale_factors: [3, 1], noise_variance: 0.1"
    write_config(tmp_path, f"learning_curves: {{own: {{{model}, n: 12, draws: 3, {laws}}}}}")
    run(tmp_path, "results/learning_curves/own.nc", "--profile", "laptop")
    laws = {"inputs": frame, "training_inputs": gpexp.Autoregressive(0.5, marginal=frame[:9])}
    direct = gpexp.learning_curve(
        gpexp.Matern(1.5, lengthscale=[6, 2]), 12, noise_variance=0.1, draws=3, **laws
    )
    study = gpexp.open_results(tmp_path / "results/learning_curves/own.nc")
    xr.testing.assert_equal(study.squeeze(drop=True), direct)

    frame[1:].to_csv(tmp_path / "test.csv")
    assert jobs(run(tmp_path, "--dry-run"), "learning_curves_cell") == 1
