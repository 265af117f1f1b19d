import os

import matplotlib.image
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


QUICK = ["--noise-variance", 0.1, "--draws", 2, "-n"]


def test_the_default_plot_replaces_only_what_gpexp_drew_and_nobody_changed(curve, tmp_path):
    first, second, third = (tmp_path / f"curve{end}.png" for end in ("", "-2", "-3"))
    matplotlib.image.imsave(first, np.eye(3))
    own = first.read_bytes()
    assert "saved curve-2.png" in curve(*QUICK, 3)[1]
    drawn = second.read_bytes()
    assert "saved curve-2.png" in curve(*QUICK, 4)[1]
    assert second.read_bytes() != drawn
    assert matplotlib.image.imread(second).ndim == 3
    second.write_bytes(changed := drawn[:100] + bytes([drawn[100] ^ 1]) + drawn[101:])
    third.symlink_to("nowhere.png")
    assert "saved curve-4.png" in curve(*QUICK, 3)[1]
    assert (first.read_bytes(), second.read_bytes(), third.exists()) == (own, changed, False)
    assert "saved curve.png" in curve(*QUICK, 3, "--plot", "curve.png")[1]
    assert first.read_bytes() == drawn


@pytest.mark.slow
def test_a_sample_size_shows_the_risk(curve):
    arguments = ["--noise-variance", 0.1, "--inputs", "uniform:-1:2", "--plot", "p.pdf", "--output", "n.nc"]
    status, output = curve("--target-error", 0.02, *arguments)
    answer = gpexp.sample_size(gpexp.RBF(), 0.02, noise_variance=0.1, inputs=gpexp.Uniform(-1, 2))
    assert status == 0
    assert f"at least  {answer.at_least} (proved)\n  estimate  {answer.estimate} " in output
    assert f"Matérn 3/2  {answer.error_if['bessel2']:.2g}" in output
    assert gpexp.open_results("n.nc").estimate == answer.estimate


@pytest.mark.slow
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
    assert (saved.at_least <= saved.interval_low).all()
    assert "Predicting the mean" in output
    assert saved.noise_variance.sel(kernel="rbf").item() == pytest.approx(0.04, rel=0.7)


def test_a_pilot_draws_its_curve_and_band(curve):
    status, output = curve(
        "--pilot", "pilot.csv", "-n", 200, "--kernel", "rbf", "--noise-variance", 0.04, "--output", "p.nc"
    )
    saved = gpexp.open_results("p.nc")
    assert status == 0
    assert "Noise variance: 0.04 (given)" in output
    variance = pd.read_csv("pilot.csv", sep=";", decimal=",").y.var()
    assert f"Predicting the mean leaves a held-out error of {variance:.3g}\n" in output
    row = next(line for line in output.splitlines() if line.startswith("200")).split()
    expected = [saved[f"test_error{end}"][-1].item() for end in ("", "_low", "_high")]
    assert [float(row[k]) for k in (1, 2, 4)] == pytest.approx(expected, rel=5e-3)
    (ax,) = gpexp.plot(saved).axes
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), saved.test_error)
    assert {*ax.collections[0].get_paths()[0].vertices[:, 1]} == {
        *saved.test_error_low.values,
        *saved.test_error_high.values,
    }
    assert len(gpexp.plot(saved.sel(n=200)).axes) == 1
    assert len(gpexp.plot(xr.concat([saved, saved], "site", data_vars="all")).axes[0].collections) == 2


@pytest.mark.parametrize(("target", "verdict"), [(1e-4, "Out of reach; "), (0.03, "The pilot cannot tell.")])
def test_a_pilot_says_plainly_when_it_has_no_size_to_give(curve, target, verdict):
    status, output = curve(
        "--pilot", "pilot.csv", "--target-error", target, "--includes-noise", "--kernel", "rbf"
    )
    assert status == 0
    assert f"with the noise\n{verdict}" in output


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
        ("-n 5 --noise-variance 1 --inputs normal:0:pilot.csv --output pilot.csv", "is one of the inputs"),
        ("-n 5 --noise-variance 1 --plot a.doc", "--plot must end in"),
        ("--target-error 1e-9 --noise-variance 1 --dimension 9", "out of reach"),
        ("--target-error 1 --noise-variance 1 --includes-noise", "needs --pilot"),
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


def test_the_flags_that_a_pilot_is_offered_give_the_clean_pilots_answer(curve, tmp_path):
    frame, model = pd.read_csv("pilot.csv", sep=";", decimal=","), ["-n", 50, "--kernel", "rbf", "--output"]
    frame.loc[20] = [-999, 0.5]
    pd.concat([frame, frame.agg(["sum"]).set_axis(["Summe"])]).to_csv("dirty.csv")
    flags = []
    for offer in ("--totals drop", "--missing-value -999 with --missing drop"):
        status, output = curve("--pilot", "dirty.csv", *flags, *model, "dirty.nc")
        assert (status, offer in output) == (2, True), output
        flags += offer.replace("with", "").split()
    assert curve("--pilot", "dirty.csv", *flags, *model, "dirty.nc")[0] == 0
    assert curve("--pilot", "pilot.csv", *model, "clean.nc")[0] == 0
    xr.testing.assert_equal(gpexp.open_results("dirty.nc"), gpexp.open_results("clean.nc"))


def test_outputs_may_be_streams(curve):
    assert curve(*QUICK, 3, "--plot", os.devnull, "--output", os.devnull)[0] == 0


KERNELS = """
import gpexp
from sklearn.gaussian_process import kernels

fitted = 2 * kernels.DotProduct() + kernels.WhiteKernel(0.1)
def linear(X, Y): return 1 + X @ Y.T
def scaled(lengthscale): return gpexp.Polynomial(1, lengthscale=lengthscale / 3)
def failing(X, Y): return X[:, 5]
def broken(lengthscale): return 1 / 0
"""


@pytest.mark.parametrize(
    "words",
    [
        "--kernel polynomial1 --variance 2 --noise-variance 0.1",
        "--kernel k.py:fitted",
        "--kernel k.py:linear --variance 2 --noise-variance 0.1",
        "--kernel k.py:scaled --lengthscale 3 --variance 2 --noise-variance 0.1",
        "--gram K.csv --noise-variance 0.1",
    ],
)
def test_any_kernel(curve, tmp_path, words):
    (tmp_path / "k.py").write_text(KERNELS)
    (tmp_path / "x.csv").write_text("x\n0.5\n1\n3")
    np.savetxt("K.csv", (kernel := gpexp.Polynomial(1, variance=2))([0.5, 1, 3]), delimiter=",")
    inputs = ["--inputs", "x.csv"] * ("gram" not in words)
    status, output = curve("-n", 3, "--draws", 2, "--output", "c.nc", *inputs, *words.split())
    assert status == 0, output
    expected = gpexp.learning_curve(kernel, 3, draws=2, noise_variance=0.1, inputs=[0.5, 1, 3])
    xr.testing.assert_allclose(gpexp.open_results("c.nc"), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("--kernel polynomial", 0, "Left out: generalization_upper_bound needs"),
        ("--kernel k.py:failing", 2, "failing cannot be evaluated"),
        ("--kernel k.py:broken", 2, "k.py, line 9, in broken: ZeroDivisionError"),
        ("--kernel k.py:lineal", 2, "has no 'lineal'"),
        ("--kernel absent.py:k", 2, "there is no file absent.py"),
        ("--kernel k.py:linear --lengthscale 2", 2, "takes no lengthscale"),
        ("--gram K.csv", 2, "K.csv: K is not positive semi-definite"),
    ],
)
def test_what_a_kernel_cannot_give_is_explained(curve, tmp_path, words, status, text):
    (tmp_path / "k.py").write_text(KERNELS)
    (tmp_path / "K.csv").write_text("1,2\n2,1")
    found, output = curve("-n", 3, "--draws", 2, "--noise-variance", 0.1, *words.split())
    assert (found, text in output) == (status, True), output
