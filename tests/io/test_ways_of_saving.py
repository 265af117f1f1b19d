"""Every reader gives back what was written, in whichever dialect and with whatever around it."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gpexp.io import grid
from gpexp.io.examples import read_examples
from gpexp.io.matrices import read_matrix
from gpexp.io.points import read_points
from gpexp.io.variables import read_vector

NAMES = ["Größe", "Temp °C", "dose (mg)", "rate, %", "O'Neil", "3M", "x_2", "GDP", "a;b", "10Y"]
LABELS = [["very ill", "well"], ["0", "1"], ["250.1", "V45"], ["1D2", "1E3"], ["9" * 18, "9" * 17 + "8"]]
TITLES = ["Results: run 3", "Made 2024-01-05, lab 4; draft\n", "# saved on 5 May", "Plots, 2024", "Survey"]


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def save(frame, path, rng, index):
    """By the csv module, so that pandas does not read what pandas wrote."""
    separator, decimal, text = pick(rng, *",;\t| "), pick(rng, *".,"), io.StringIO()
    minus, margin = pick(rng, "-", "-", "−"), [""] * (separator != " " and rng.random() < 0.2)
    rows = [["", *frame.columns], *frame.itertuples()]
    rows = [
        [
            str(v).replace(".", decimal).replace("-", minus) if isinstance(v, float) else v
            for v in row[not index :]
        ]
        for row in rows
    ]
    quoting = pick(rng, csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows(pick(rng, *([[*margin, *row] for row in rows], [[*row, *margin] for row in rows])))
    text = (
        pick(rng, "", pick(rng, *TITLES) + "\n") + text.getvalue() + pick(rng, "", "", "\nSource: our lab\n")
    )
    text = text.replace("\n", pick(rng, "\n", "\r\n", "\r", "\n\n"))
    path.write_bytes(text.encode(pick(rng, "utf-8", "utf-8-sig", "utf-16", *["cp1252"] * (minus == "-"))))
    return path


def random_frame(rng):
    names, rows = rng.permutation(NAMES)[: rng.integers(2, 8)].tolist(), rng.integers(4, 40)
    values = rng.normal(size=(rows, len(names))) * 10.0 ** rng.integers(-6, 6)
    if rng.random() < 0.5:
        values = (rng.normal(size=values.shape) * 10).round(rng.integers(1, 3))
    index = pick(rng, range(rows), [f"plot {k}" for k in range(rows)], [f"#{k}" for k in range(rows)])
    return pd.DataFrame(values, index, names)


@pytest.mark.parametrize("seed", range(10))
def test_random_tables_in_random_dialects(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(grid, "_FEW_CELLS", grid._FEW_CELLS * (seed % 5 > 0))  # else all are read in bulk
    rng, path = np.random.default_rng(seed), tmp_path / "t.csv"
    for _ in range(6):
        frame, index = random_frame(rng), rng.random() < 0.5
        names, values = list(frame), frame.to_numpy().tolist()
        points = read_points(save(frame, path, rng, index))
        assert (points.names, points.values.tolist()) == (names, values)
        cov = frame.cov()
        half = pick(
            rng, cov, cov, cov.astype(object).where(np.tri(len(cov), dtype=bool), pick(rng, "NA", "-"))
        )
        matrix = read_matrix(save(half, path, rng, index), 10)
        assert (matrix.names, matrix.values.tolist()) == (names, cov.to_numpy().tolist())
        mean = frame.mean().to_frame("mean")
        vector = read_vector(save(pick(rng, mean[::-1], mean.T), path, rng, True), len(names), names=names)
        assert vector.values.tolist() == list(mean["mean"])
        labels = rng.choice(pick(rng, *LABELS), len(frame)).tolist()
        examples = read_examples(save(frame.assign(state=labels), path, rng, index), "state")
        assert (examples.labels, examples.X.tolist()) == (labels, values)


def test_another_encoding_can_be_stated(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("доза,y\n1.5,2\n".encode("cp1251"))
    assert read_points(path, encoding="cp1251").names == ["доза", "y"]
    for encoding, message in (("utf-8", "can't decode"), ("klingon", "no encoding named")):
        with pytest.raises(ValueError, match=message):
            read_points(path, encoding=encoding)


def workbook(path, **sheets):
    book = openpyxl.Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_keeps_its_numbers_and_its_row_numbers(tmp_path):
    rows = [[], [None, "Trial 7"], [None, "x", "y"], [None, 1.125, 2], [None, 1 / 3, "4"]]
    path = workbook(tmp_path / "t.xlsx", Data=rows, Old=[["z"], [5]])
    for decimal in (None, ","):
        points = read_points(path, decimal=decimal)
        assert points.values.tolist() == [[1.125, 2], [1 / 3, 4]]
    assert "of sheet 'Data'; header on line 3" in points.summary
    assert points.notes == ["sheet 'Data' is read, not 'Old'; choose with --sheet"]
    assert read_points(path, sheet="Old").names == ["z"]
    with pytest.raises(ValueError, match="no sheet 'New', only 'Sheet', 'Data', 'Old'"):
        read_points(path, sheet="New")


@pytest.mark.parametrize("cell", [None, "#DIV/0!", "=1+1", True, pd.Timestamp("2024-01-05")])
@pytest.mark.parametrize("others", [[], [7]])
def test_a_workbooks_cell_without_a_number_is_named(tmp_path, cell, others):
    rows = [["x", "y"][: 1 + len(others)], [1, *others], [cell, *others], [2, *others]]
    with pytest.raises(ValueError, match=r"line 3: .* is not a number"):
        read_points(workbook(tmp_path / "t.xlsx", Data=rows))
