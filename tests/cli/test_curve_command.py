import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpexp
from gpexp.cli import main


@pytest.fixture
def curve(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": 0.0, "dose $": rng.uniform(0, 1, 20).round(3)})
    frame["y"] = (np.sin(4 * frame["dose $"]) + 0.2 * rng.normal(size=20)).round(3)
    frame.to_csv("pilot.csv", index=False, sep=";", decimal=",")

    def call(*arguments):
        status = main(["curve", *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return call


def test_a_curve_is_printed_drawn_and_saved(curve, tmp_path):
    model = ["--kernel", "matern3/2", "--lengthscale", "1,2", "--noise-variance", 0.1, "--draws", 4]
    status, output = curve(
        "-n", 12, *model, "--inputs", "pilot.csv", "--autocorrelation", 0.5, "--output", "c.nc"
    )
    assert status == 0, output
    saved, kernel = gpexp.open_results("c.nc"), gpexp.Matern(1.5, lengthscale=[1, 2])
    laws = {
        "inputs": pd.read_csv("pilot.csv", sep=";", decimal=","),
        "training_inputs": gpexp.Autoregressive(0.5),
    }
    xr.testing.assert_allclose(saved, gpexp.learning_curve(kernel, 12, noise_variance=0.1, draws=4, **laws))
    assert f"{saved.generalization_error.sel(n=10).mean().item():.3g}" in output
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_sample_size_shows_the_risk(curve):
    arguments = ["--noise-variance", 0.1, "--inputs", "uniform:-1:2", "--plot", "p.pdf", "--output", "n.nc"]
    status, output = curve("--target-error", 0.02, *arguments)
    answer = gpexp.sample_size(gpexp.RBF(), 0.02, noise_variance=0.1, inputs=gpexp.Uniform(-1, 2))
    assert status == 0
    assert f"at least  {answer.at_least} (proved)\n  estimate  {answer.estimate} " in output
    assert f"Matérn 3/2  {answer.error_if['bessel2']:.2g}" in output
    assert gpexp.open_results("n.nc").estimate == answer.estimate


def test_a_pilot_shows_every_smoothness(curve):
    status, output = curve(
        "--pilot", "pilot.csv", "--response", "Y", "--target-error", 0.02, "--output", "p.nc"
    )
    saved = gpexp.open_results("p.nc")
    assert status == 0
    assert "fitting y to dose $, on 20 rows" in output
    row = next(line for line in output.splitlines() if line.startswith("Matérn 5/2")).split()
    assert float(row[2]) == pytest.approx(saved.log_evidence.sel(kernel="bessel3").item(), abs=0.05)
    assert int(row[5]) == saved.estimate.sel(kernel="bessel3")
    assert saved.noise_variance.sel(kernel="rbf").item() == pytest.approx(0.04, rel=0.7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-n 5", "give --noise-variance"),
        ("-n 5 --noise-variance 0", "For data without noise"),
        ("-n 1e7 --noise-variance 1 --kernel bessel7", "GB of memory"),
        ("-n 5 --noise-variance 1 --kernel matern32", "kernel must be rbf, matern1/2"),
        ("-n 5 --noise-variance 1 --inputs uniform:0", "uniform:LOW:HIGH"),
        ("-n 5 --noise-variance 1 --inputs none.csv", "none.csv: No such file"),
        ("-n 5 --noise-variance 1 --inputs pilot.csv --output pilot.csv", "is one of the inputs"),
        ("-n 5 --noise-variance 1 --plot a.doc", "--plot must end in"),
        ("--target-error 1e-9 --noise-variance 1 --dimension 9", "out of reach"),
        ("--target-error 1 --pilot pilot.csv --lengthscale 1", "comes from the pilot"),
        ("--target-error 1 --pilot pilot.csv --response z", "no column of numbers named 'z'"),
    ],
)
def test_bad_input_gets_one_line(curve, tmp_path, arguments, message):
    status, output = curve(*arguments.split())
    assert (status, sum(": read 20 rows" not in line for line in output.splitlines())) == (2, 1)
    assert message in output
    assert [path.name for path in tmp_path.iterdir()] == ["pilot.csv"]


def test_decimal_commas_and_a_triangle_describe_the_inputs(curve, tmp_path):
    (tmp_path / "cov.csv").write_text("2\n0,5;1\n")
    model = ["--lengthscale", "0,5", "--inputs", "normal:0,5;1:cov.csv", "--decimal", ",", "--draws", 2]
    assert curve("-n", 3, "--noise-variance", 0.1, *model, "--output", "c.nc")[0] == 0
    inputs = gpexp.Normal([0.5, 1], [[2, 0.5], [0.5, 1]])
    expected = gpexp.learning_curve(gpexp.RBF(0.5), 3, noise_variance=0.1, draws=2, inputs=inputs)
    xr.testing.assert_allclose(gpexp.open_results("c.nc"), expected)


def test_the_response_is_found_below_a_title(curve, tmp_path):
    (tmp_path / "p.csv").write_text("Trial 7, North field, spring\nx1,y,x2\n1,2,3\n2,1,5\n")
    assert "fitting y to x1, x2, on 2 rows" in curve("--pilot", "p.csv", "--target-error", 1)[1]
