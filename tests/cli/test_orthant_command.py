import json
import math

import numpy as np
import pytest
from scipy import stats

from gpexp.cli import main


@pytest.fixture
def orthant(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cov.csv").write_text("1;0,5\n0,5;1\n")

    def call(*arguments):
        status = main(["orthant", *arguments])
        return status, *capsys.readouterr()

    return call


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_orthant_by_default(orthant):
    status, out, err = orthant("cov.csv", "--json")
    assert (status, err) == (0, "")
    result = strict_json(out)
    assert result["probability"] == pytest.approx(1 / 3)
    assert result.keys() >= {"log_probability", "standard_error", "status", "method", "samples"}


def test_limits_and_a_mean_inline_or_from_files(orthant, tmp_path):
    (tmp_path / "mean.txt").write_text("mu\n0.3\n-1\n")
    out = orthant("cov.csv", "--lower", "-inf,-2", "--upper", "1", "--mean", "mean.txt", "--json")[1]
    peer = stats.multivariate_normal([0.3, -1], [[1, 0.5], [0.5, 1]]).cdf([1, 1], lower_limit=[-np.inf, -2])
    assert strict_json(out)["probability"] == pytest.approx(peer)
    assert strict_json(orthant("cov.csv", "--upper", "0", "--json")[1])["probability"] == pytest.approx(1 / 3)


def test_a_probability_below_the_smallest_float_is_printed(orthant):
    np.save("eye.npy", np.eye(2000))
    assert "P        8.7098" in (out := orthant("eye.npy")[1])
    assert "e-603" in out


def test_empty_and_failed_results_are_valid_json(orthant):
    assert (
        strict_json(orthant("cov.csv", "--lower", "1", "--upper", "1", "--json")[1])["log_probability"]
        == -math.inf
    )
    status, out, err = orthant("cov.csv", "--lower", "9", "--method", "monte_carlo", "--json")
    assert (status, strict_json(out)["log_probability"]) == (1, None)
    assert "failed: none of 100,000 draws" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        (["."], "Is a directory"),
        (["cov.csv", "--mean", "one"], "--mean: 'one' is neither"),
        (["cov.csv", "--lower", "1,2,3"], "lower must be one number or 2"),
        (["cov.csv", "--samples", "0"], "samples must be at least 1"),
    ],
)
def test_a_fault_gets_one_line(orthant, arguments, message):
    status, out, err = orthant(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
