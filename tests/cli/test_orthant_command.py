import json
import math
import re

import numpy as np
import pandas as pd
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
    assert (status, err) == (
        0,
        "gpexp: cov.csv: read 2 rows and 2 columns, parted by semicolons; no header\n",
    )
    result = strict_json(out)
    assert result["probability"] == pytest.approx(1 / 3)
    assert result.keys() >= {"log_probability", "standard_error", "status", "method", "samples"}


def test_limits_and_a_mean_inline_or_from_files(orthant, tmp_path):
    (tmp_path / "mean.txt").write_text("mu\n0.3\n-1\n")
    out = orthant("cov.csv", "--lower", "-inf,-2", "--upper", "1", "--mean", "mean.txt", "--json")[1]
    peer = stats.multivariate_normal([0.3, -1], [[1, 0.5], [0.5, 1]], abseps=1e-9).cdf(
        [1, 1], lower_limit=[-np.inf, -2]
    )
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
    (fault,) = (line for line in err.splitlines() if ": read 2 rows" not in line)
    assert (status, out) == (2, "")
    assert message in fault


def probability(result):
    assert result[0] == 0, result
    return strict_json(result[1])["probability"]


def peer(lower):
    return stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]], abseps=1e-9).cdf(-np.array(lower, float))


@pytest.mark.parametrize(
    ("arguments", "lower", "note"),
    [
        (["0,5", "--decimal", ","], [0.5, 0.5], "for [0.0, 5.0], give '0;5'"),
        (["0;5", "--decimal", ","], [0, 5], ""),
        (["0,5 -1,5", "--decimal", ","], [0.5, -1.5], "is read as [0.5, -1.5]"),
        (["0,5;-1,5"], [0.5, -1.5], ""),
        (["0.5,-1.5", "--decimal", ","], [0.5, -1.5], ""),
        (["1,2"], [1, 2], "for 1.2, give --decimal ,"),
    ],
)
def test_commas_in_a_limit(orthant, arguments, lower, note):
    result = orthant("cov.csv", "--json", "--lower", *arguments)
    assert probability(result) == pytest.approx(peer(lower), rel=1e-4)
    assert note in result[2]
    assert result[2].count("\n") == 1 + bool(note)


def test_files_with_names_are_matched_by_them(orthant, tmp_path):
    (tmp_path / "named.csv").write_text(",a,b\na,1\nb,1,4\n")
    (tmp_path / "mean.csv").write_text("b,2\na,-1\n")
    (tmp_path / "lower.csv").write_text("a,b\n0,3\n")
    files = "--mean", "mean.csv", "--lower", "lower.csv", "--json"
    assert probability(orthant("named.csv", *files)) == pytest.approx(peer([1, 0.5]))
    assert probability(orthant("cov.csv", *files)) == pytest.approx(peer([1, 1]))


def test_other_names_are_paired_only_when_asked_and_a_code_is_no_mean(orthant, tmp_path):
    (tmp_path / "named.csv").write_text(",a,b\na,1\nb,0.5,1\n")
    (tmp_path / "mean.csv").write_text("p,-999\nq,-1\n")
    files = "named.csv", "--mean", "mean.csv", "--lower", "-999,0", "--json"
    assert orthant(*files)[2].endswith("give --not-missing -999\n")
    assert orthant(*files, "--not-missing", "-999")[2].endswith("give --by-position\n")
    assert probability(orthant(*files, "--not-missing", "-999", "--by-position")) == pytest.approx(
        peer([0, 1])
    )


def test_the_flag_that_a_message_offers_works_as_typed(orthant, tmp_path):
    (tmp_path / "mean.csv").write_text("1,0.5,0.2\n")
    status, _, err = orthant("cov.csv", "--mean", "mean.csv")
    flag = err.rpartition("give ")[2].split()
    assert (status, flag) == (2, ["--row-names", "mean=yes"])
    result = orthant("cov.csv", "--mean", "mean.csv", "--json", *flag)
    assert probability(result) == pytest.approx(peer([-0.5, -0.2]))


def test_one_workbook_holds_the_covariance_and_the_mean(orthant):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.Series({"b": 0.2, "a": 0.5}, name="mean").to_excel(book, sheet_name="Means")
        pd.DataFrame([[1, 0], [0.5, 1]], list("ab"), list("ab")).to_excel(book, sheet_name="Cov")
    flags = "--sheet", "Cov", "--sheet", "mean=Means", "--triangle", "--json"
    assert probability(orthant("book.xlsx", "--mean", "book.xlsx", *flags)) == pytest.approx(
        peer([-0.5, -0.2])
    )


def rows(out):
    return dict(re.split(r"  +", line) for line in out.splitlines())


def test_the_rest_is_shown_when_p_is_near_one(orthant):
    np.save("eye.npy", np.eye(3))
    assert "1 - P" not in rows(orthant("eye.npy")[1])
    rest = rows(orthant("eye.npy", "--upper", "5")[1])["1 - P"].split()[0]
    assert float(rest) == pytest.approx(1 - stats.norm.cdf(5) ** 3, rel=1e-5, abs=0)
    assert "--complement" in rows(orthant("eye.npy", "--upper", "inf")[1])["1 - P"]


def test_the_complement_is_labelled_and_keeps_its_digits(orthant):
    arguments = "cov.csv", "--upper", "9,inf", "--complement"
    shown = rows(orthant(*arguments)[1])
    assert list(shown)[:3] == ["log(1 - P)", "1 - P", "status"]
    assert float(shown["1 - P"]) == pytest.approx(stats.norm.sf(9), rel=1e-6, abs=0)
    result = strict_json(orthant(*arguments, "--json")[1])
    assert result["complement"] is True
    assert result["log_probability"] == pytest.approx(stats.norm.logsf(9))


def test_the_librarys_doubt_is_said_once(orthant):
    status, _, err = orthant("cov.csv", "--lower", "-3", "--method", "monte_carlo", "--samples", "4")
    _, warning = err.splitlines()
    assert status == 0
    assert re.fullmatch(r"gpexp: warning: only \d of 4 draws landed in the box", warning)


def test_a_rounded_covariance_reaches_the_library(orthant, tmp_path):
    x = np.linspace(0, 1, 12)
    cov = np.exp(-(np.subtract.outer(x, x) ** 2))
    np.save("short.npy", cov.astype("f4"))
    np.savetxt("rounded.csv", cov, fmt="%.4f")
    np.save("long.npy", cov)
    expected = probability(orthant("long.npy", "--json"))
    for name in ("short.npy", "rounded.csv"):
        result = orthant(name, "--json")
        assert probability(result) == pytest.approx(expected, rel=0.03)
        assert all(line.startswith("gpexp: ") for line in result[2].splitlines())
    assert "gpexp: warning: " in result[2]


def test_student_s_t_and_a_critical_value(orthant):
    status, out, _ = orthant("cov.csv", "--critical", "0.95", "--tail", "lower", "--df", "10", "--json")
    limit = strict_json(out)["value"]
    assert (status, limit) == (0, pytest.approx(2.15, abs=0.005))  # Dunnett's table
    assert strict_json(orthant("cov.csv", "--upper", str(limit), "--df", "10", "--json")[1])[
        "probability"
    ] == pytest.approx(0.95)
    assert orthant("cov.csv", "--critical", "0.95")[1].startswith("c       2.212")


def test_constraints_are_matched_by_name(orthant, tmp_path):
    (tmp_path / "named.csv").write_text(",a,b\na,1,0\nb,0,4\n")
    (tmp_path / "A.csv").write_text("b,a\n1,-2\n0,1\n0,-1\n")
    (tmp_path / "low.csv").write_text("-inf\n-1\n-1\n")
    status, out, _ = orthant("named.csv", "--constraints", "A.csv", "--lower", "low.csv", "--json")
    assert (status, strict_json(out)["probability"]) == (0, pytest.approx(2 * stats.norm.cdf(1) - 1))
    (tmp_path / "A.csv").write_text(",b,a\nfirst,0,1\nsecond,1,0\n")
    (tmp_path / "low.csv").write_text("second,-inf\nfirst,1\n")
    arguments = "named.csv", "--constraints", "A.csv", "--lower", "low.csv", "--json"
    assert probability(orthant(*arguments)) == pytest.approx(stats.norm.sf(1))
    (tmp_path / "A.csv").write_text("a,b\n1,0\n0,1\n")
    (tmp_path / "low.csv").write_text("b,-inf\na,1\n")
    assert "it names the variables, and not the constraints" in orthant(*arguments)[2]


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (["--critical", "0.95", "--lower", "0"], "--critical cannot be combined with --lower"),
        (["--critical", "95"], "level must be between 0 and 1"),
        (["--tail", "lower"], "--tail goes with --critical"),
        (["--df", "0"], "df must be positive"),
    ],
)
def test_flags_that_do_not_go_together(orthant, flags, text):
    status, out, err = orthant("cov.csv", *flags)
    assert (status, out, text in err) == (2, "", True)
