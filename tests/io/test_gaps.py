"""Gaps in tables of examples."""

import numpy as np
import pandas as pd
import pytest

from gpexp.io.examples import read_examples
from gpexp.io.gaps import Gaps

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def call(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_examples(tmp_path / "t.csv", "kind", **options)

    return call


def with_feature(*values):
    return pd.DataFrame({"f": values * 2, "kind": ["a", "b"] * len(values)}).to_csv(index=False)


@pytest.mark.parametrize(
    "gap", ["", " ", "NA", "n/a", "NaN", "NULL", "?", "#N/A", "-", "—", ".", "n.a.", "<NA>", r"\N", "#DIV/0!"]
)
def test_gaps_as_people_write_them(read, gap):
    text = f"x,colour,kind\n1.5,red,a\n{gap},blue,b\n2.5,{gap},a\n3.5,red,{gap}\n4.5,blue,b\n"
    with pytest.raises(
        ValueError, match=r"line 3: column 'x' has no value.*--missing impute or --missing drop"
    ):
        read(text)
    imputed, dropped = read(text, missing="impute"), read(text, missing="drop")
    np.testing.assert_array_equal(imputed.X, [[1.5, 1], [NAN, 0], [2.5, NAN], [4.5, 0]])
    assert imputed.notes[1] == "dropped 1 row without a label (line 5)"
    assert imputed.notes[2].startswith("imputed 2 cells in 2 rows, for gaps in x (1), colour (1)")
    assert (dropped.X.tolist(), dropped.labels) == ([[1.5, 1], [4.5, 0]], ["a", "b"])
    assert dropped.notes[1].startswith("dropped 3 of 5 rows (lines 3, 4, 5)")
    assert len(dropped.all_values) == len(imputed.all_values) == 5


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (("0.5", "None", "unknown"), {}, [0.5, NAN, NAN]),
        (("-", "-", "-", "7"), {}, [NAN, NAN, NAN, 7]),
        (("attic", "None", "unknown"), {}, [0, 1, 2]),
        (("attic", "cellar", "Unknown"), {"missing_value": ["unknown"]}, [0, 1, NAN]),
        (("+", "-", ""), {}, [0, 1, NAN]),
        (("EU", "NA", ""), {"not_missing": ["NA"]}, [0, 1, NAN]),
        (("3", "-999.0", "999"), {"missing_value": [-999]}, [3, NAN, 999]),
    ],
)
def test_what_may_be_a_gap_or_a_value(read, values, options, expected):
    examples = read(with_feature(*values), missing="impute", **options)
    np.testing.assert_array_equal(examples.values[: len(values), 0], expected)


def test_doubts_are_voiced(read):
    assert "--missing-value 'unknown'" in read(with_feature("red", "unknown"), missing="drop").notes[1]
    for word in ("none", "1.2.3"):
        with pytest.raises(ValueError, match=f"'{word}' in column 'f' is not a number"):
            read(with_feature("1", "2", "3", word, ""), missing="impute")
    assert len(read(with_feature("red", "missing", "-")).encoding.columns["f"].spellings) == 3


def test_what_goes_with_the_gaps_is_named(read):
    text = "x,note,colour,kind\n1,,red,a\n3,,blue,b\n,,pink,c\n4,,red,b\n"
    notes = "\n".join(read(text, missing="drop").notes)
    assert "column 'note' has no values, and is left out" in notes
    assert "only dropped rows have 'pink' in column 'colour'" in notes
    assert "only dropped rows have 'c' in column 'kind'" in notes
    with pytest.raises(ValueError, match="no row is left to learn from: dropped 2 of 2 rows"):
        read("x,z,kind\n1,,a\n,2,b\n", missing="drop")


def test_random_gaps_are_found_where_they_were_put(read, tmp_path):
    """In any dialect; and a new row keeps its place though it is nothing but gaps."""
    rng = np.random.default_rng(0)
    for _ in range(60):
        rows, width = rng.integers(8, 20), rng.integers(1, 5)
        values = rng.normal(size=(rows, width)).round(2)
        is_text = rng.random(width) < 0.4
        values[:, is_text] = rng.integers(2, size=(rows, is_text.sum()))
        values[:4, is_text] = [[0], [1], [0], [1]]
        values[4:-1][rng.random((rows - 5, width)) < rng.uniform(0, 0.7)] = NAN
        frame = pd.DataFrame(values, columns=list("pqrs"[:width]))
        for name in frame.columns[is_text]:
            frame[name] = frame[name].map({0: "blue", 1: "red"})
        separator = rng.choice(list(",;\t|"))
        dialect = {"sep": separator, "decimal": "," if separator == ";" else ".", "index": False}
        dialect["na_rep"] = rng.choice(["", "", "NA", "-"])
        examples = read(frame.assign(kind=(["a", "b"] * rows)[:rows]).to_csv(**dialect), missing="impute")
        np.testing.assert_array_equal(examples.values, values)
        frame[frame.columns[::-1]].to_csv(tmp_path / "new.csv", **dialect)
        np.testing.assert_array_equal(
            examples.encoding.read(tmp_path / "new.csv", Gaps("drop")).values, values
        )


def test_an_empty_row_of_a_workbook_keeps_its_place(read, tmp_path):
    pd.DataFrame({"f": [1, NAN, 3]}).to_excel(tmp_path / "new.xlsx", index=False)
    encoding = read(with_feature("0.5", "2")).encoding
    np.testing.assert_array_equal(
        encoding.read(tmp_path / "new.xlsx", Gaps("drop")).values, [[1], [NAN], [3]]
    )


def test_new_rows_are_read_as_the_training_rows_were(read, tmp_path):
    encoding, new = read(with_feature("A", "7", "12", "-", "B", "C")).encoding, tmp_path / "new.csv"
    new.write_text("id,F,id\nx,7,1\ny,12.0,2\nz,-,3\nz,,4\n")
    np.testing.assert_array_equal(encoding.read(new, Gaps("impute")).values[:, 0], [2, 1, 0, NAN])
    new.write_text("f\n7\n8\nD\n8\n")
    with pytest.raises(
        ValueError, match=r"line 3: '8' in column 'f' is not in the training data \(nor 'D'\)"
    ):
        encoding.read(new, Gaps("impute"))
    np.testing.assert_array_equal(
        encoding.read(new, Gaps("drop", ("8", "d"))).values[:, 0], [2, NAN, NAN, NAN]
    )


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("1,2\n,\n\n3,4\n", [1, NAN, 3]),
        ("1,2\n,\n", [1, NAN]),
        ("1,2\n,\n,\n", [1]),
        ("1,2\n,\n" * 3, [1, 1, 1]),
    ],
)
def test_which_empty_lines_are_rows(read, tmp_path, rows, expected):
    encoding = read("x,z,kind\n1,2,a\n3,4,b\n").encoding
    (tmp_path / "new.csv").write_text("x,z\n" + rows)
    values = encoding.read(tmp_path / "new.csv", Gaps("drop")).values
    np.testing.assert_array_equal(values[:, 0], expected)


def test_a_word_among_new_numbers_is_named_with_its_column(read, tmp_path):
    (tmp_path / "new.csv").write_text("x,z\n1,\n2,high\n")
    with pytest.raises(ValueError, match="line 3: 'high' in column 'z' is not a number"):
        read("x,z,kind\n1,2,a\n3,4,b\n").encoding.read(tmp_path / "new.csv", Gaps("drop"))
