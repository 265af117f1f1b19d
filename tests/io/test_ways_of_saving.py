"""Every reader gives back what pandas wrote, however it was asked to write it."""

import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gpexp.io.examples import read_examples
from gpexp.io.matrices import read_matrix
from gpexp.io.points import read_points
from gpexp.io.vectors import read_vector

NAMES = ["Größe", "Temp °C", "dose (mg)", "rate, %", "O'Neil", "3M", "x_2"]


def save(frame, path, rng, index):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    text = frame.to_csv(
        sep=pick(*",;\t| "),
        decimal=pick(*".,"),
        index=index,
        quoting=pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    text = pick("", "", "Results: run 3\n", "Made 2024-01-05, lab 4; draft\n\n") + text
    text = text.replace("\n", pick("\n", "\r\n", "\r", "\n\n"))
    path.write_bytes(text.encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252")))
    return path


@pytest.mark.parametrize("seed", range(10))
def test_random_tables_in_random_dialects(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "t.csv"
    for _ in range(10):
        names = list(rng.permutation(NAMES)[: rng.integers(2, 8)])
        values = rng.normal(size=(rng.integers(3, 30), len(names))) * 10.0 ** rng.integers(-6, 6)
        frame, index = pd.DataFrame(values, columns=names), rng.random() < 0.5
        points = read_points(save(frame, path, rng, index))
        assert (points.names, points.values.tolist()) == (names, values.tolist())
        matrix = read_matrix(save(frame.cov(), path, rng, index), 10)
        assert (matrix.names, matrix.values.tolist()) == (names, frame.cov().to_numpy().tolist())
        mean = frame.mean().rename("mean")
        vector = read_vector(save(mean[::-1], path, rng, True), len(names), names=names)
        assert vector.values.tolist() == list(mean)
        labels = list(rng.choice(["very ill", "well"], len(frame)))
        examples = read_examples(save(frame.assign(state=labels), path, rng, index), "state")
        assert (examples.labels, examples.X.tolist()) == (labels, values.tolist())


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
