import numpy as np
import pandas as pd
import pytest

from gpexp.io.points import read_points

VALUES = [[0.5, 12], [1.25, -3], [2, 4.5], [0.5, 12]]
FRAME = pd.DataFrame(VALUES, columns=["dose", "Temp °C"])


def read(tmp_path, text, **options):
    (tmp_path / "points.csv").write_text(text)
    return read_points(tmp_path / "points.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(index=False),
        FRAME.to_csv(),
        FRAME.to_csv(index_label=False),
        FRAME.to_csv(sep=";", decimal=",", index=False),
        FRAME.to_csv(sep="\t", decimal=",", header=False, index=False),
        FRAME.to_csv(header=False, index=False),
        FRAME.set_axis(list("abcd")).to_csv(index_label="site"),
        pd.DataFrame(VALUES).to_csv(),
        "Run 7, March\n" + pd.DataFrame(VALUES).to_csv(),
        pd.DataFrame(VALUES).to_csv(index=False, float_format="%.12f"),
        f"Run 7, March\n\n{FRAME.to_csv(index=False)}\nSource: our lab\n",
        "# dose temp\n" + FRAME.to_csv(sep=" ", header=False, index=False),
        FRAME[:2].to_csv(index=False) + FRAME[2:].to_csv(index=False),
    ],
)
def test_as_people_save_them(tmp_path, text):
    np.testing.assert_array_equal(read(tmp_path, text).values, VALUES)


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("x\n0,5\n1,25\n3,5\n", {}, [[0.5], [1.25], [3.5]]),
        ("x,y\n1,2\n3,4\n", {}, [[1, 2], [3, 4]]),
        ("1,2\n3,4\n", {"decimal": "."}, [[1, 2], [3, 4]]),
        ("1,2\n3,4\n", {"decimal": ","}, [[1.2], [3.4]]),
        ("0\n0.1\n0.2\n", {}, [[0], [0.1], [0.2]]),
        ('"x" "y"\n"1" 0.1 2\n"2" 0.3 4\n"5" 0.4 3\n', {}, [[0.1, 2], [0.3, 4], [0.4, 3]]),
        ("x y\n1 0.1 2\n5 0.3 4\n", {"row_names": True}, [[0.1, 2], [0.3, 4]]),
        ("x y\n1 0.1 2\n5 0.3 4\n", {"row_names": False}, [[1, 0.1, 2], [5, 0.3, 4]]),
        ("name,x\nRoe; J,1\nDoe; K,2\nPoe; M,3\n", {}, [[1], [2], [3]]),
        ("well,x\n1D2,1.5\n1D3,2\n3E1,7\n", {}, [[1.5], [2], [7]]),
        ("site,x\nplot 1,5\nplot 2,7\nplot 3,8\n", {}, [[5], [7], [8]]),
        ("id,x,group\n7,0.5,a\n8,1,a\n", {"ignore": ["ID", "group"]}, [[0.5], [1]]),
    ],
)
def test_commas_and_columns(tmp_path, text, options, values):
    np.testing.assert_array_equal(read(tmp_path, text, **options).values, values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3,4\n", "may part columns or be decimal marks"),
        ("x,y\n0.5,NA\n1,2\n3,4\n", "line 2: 'NA' is not a number"),
        ("0.5,oops\n1.5,2\n3.5,4\n", "line 1: 'oops' is not a number"),
        ("x,y\n1,2\n3,4\n5\n", "line 4 has 1 cells"),
        ("x,y\n1,2\n3,4\n5,\n", "line 4: an empty cell"),
        ("x,y\n1,inf\n", "line 2: a value is infinite"),
        ("x,price\n1,$5\n2,$6\n3,$7\n", "is not a number"),
        ("x,X\n1,2\n", "2 columns are named 'x'"),
        ("x\nNaN\n0.5\n1.5\n", "line 2: 'NaN' is not a number"),
        ("x\n#DIV/0!\n0.5\n1.5\n", "line 2: '#DIV/0!' is not a number"),
        ("x,note\n1.5,ok\n2,ok\n", "column 'note' holds text"),
        ("x,y\n", "no row of numbers"),
        ("# nothing\n", "no row of numbers"),
        ("site,2001,2002\nA,0.5,0.6\nB,0.3,0.2\n", "give --header 1 or --header none"),
        ("site,x\nA,NA\nB,1\nC,2\n", "line 2: 'NA' is not a number"),
        ("site,x\nA,\nB,1\nC,2\n", "line 2: an empty cell"),
        ("site,x\nA,<0.1\nB,1\nC,2\n", "line 2: '<0.1' is not a number"),
        ("site,x\nA,oops\nB,1\nC,2\n", "line 2: 'oops' is not a number"),
        ("site,x\nNorth of the river,\nB,1\nC,2\n", "line 2: an empty cell"),
        ("site,x\nB,1\nC,2\nE,\n", "line 4: an empty cell"),
        ("site,x\nB,1\nC,2\nE\n", "line 4 has 1 cells"),
        ("site,x\nB,1\nC,2\nSouth of the river,\n", "line 4: an empty cell"),
        ("x\nabout 0.5\n1\n2\n", "line 2: 'about 0.5' is not a number"),
        ("x,y\nNA,NA\n1,2\n3,4\n", "line 2: 'NA'"),
        ('x\n1\n""\n2\n', "line 3: an empty cell"),
        ("site,x\nA,1\nB,2\nTotal,3\n", "line 4 may be a total or a point"),
        ("x y\n1 0.1 2\n2 0.3 4\n5 0.4 3\n", "give --row-names yes or --row-names no"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_columns_are_matched_by_name(tmp_path):
    columns = read(tmp_path, FRAME.to_csv(index=False))
    np.testing.assert_array_equal(columns.ordered_as(["temp °c", "DOSE"]), np.fliplr(VALUES))
    with pytest.raises(ValueError, match="no column of numbers named 'time'"):
        columns.ordered_as(["time"])
    assert read(tmp_path, "x,y\nmm,-\n1,2\n").names == ["x", "y"]


@pytest.mark.parametrize("xs", [np.linspace(0, 1, 100), np.sqrt(np.linspace(0, 0.9, 8)), -np.arange(3) / 7])
@pytest.mark.parametrize("form", ["%.3g", "%.15g"])
def test_a_first_point_at_zero_is_no_header(tmp_path, xs, form):
    texts = [form % (x + 0) for x in xs]
    np.testing.assert_array_equal(read(tmp_path, "\n".join(texts)).values.ravel(), np.array(texts, float))


@pytest.mark.parametrize(
    ("text", "rows", "flag"),
    [
        ("0,1,2\n0.12,0.25,3.1\n0.05,0.7,2.2\n", 2, "--header none"),
        ("0,1\n0.5,0.61\n1.3,0.27\n", 3, "--header 1"),
        ("Run 7\n0,1,2\n1,5,3\n0,7,2\n", 3, "--header 2"),
    ],
)
def test_a_header_of_numbers_gets_a_note_whose_flag_gives_the_other_reading(tmp_path, text, rows, flag):
    columns = read(tmp_path, text)
    assert len(columns.values) == rows
    assert columns.notes[0].endswith(f"give {flag}")
    other = read(tmp_path, text, header=int(flag.split()[1].replace("none", "0")))
    assert {len(other.values), rows} == {2, 3}
    assert not other.notes


@pytest.mark.parametrize("title", ["Trial 7, North field, spring", "Trial,North,spring", "Yield,,"])
def test_a_title_as_wide_as_the_table_is_no_header(tmp_path, title):
    columns = read(tmp_path, f"{title}\nx1,y,x2\n1,2,3\n4,5,6.5\n")
    assert columns.names == ["x1", "y", "x2"]
    assert "header on line 2" in columns.summary
    assert "skipped line 1" in columns.summary


def test_a_column_that_counts_the_rows_is_kept_with_a_note(tmp_path):
    text = "day,x\n1,0.5\n2,0.1\n3,0.7\n"
    assert "--row-names yes" in read(tmp_path, text).notes[0]
    assert [read(tmp_path, text, row_names=flag).names for flag in (None, True)] == [["day", "x"], ["x"]]


def test_the_limit_on_rows_is_exact_and_comes_before_the_cells(tmp_path):
    assert len(read(tmp_path, "x,y\n" + "1,2\n\n" * 300, most=300).values) == 300
    for text in ("x,y\n" + "1,2\n" * 301, "x,y\n" + "not,read\n" * 1000):
        with pytest.raises(ValueError, match="the limit is 300 rows"):
            read(tmp_path, text, most=300)


@pytest.mark.parametrize("header", ["1Y,10Y", "2theta,3M", "(1),(2)", "2024-01,2024-02"])
def test_names_may_start_with_a_digit(tmp_path, header):
    assert read(tmp_path, f"{header}\n1,2\n3,4.5\n").names == header.split(",")


def test_a_title_is_told_by_its_spacing(tmp_path):
    assert read(tmp_path, "Trial 7, North field\ndose given,dry mass\n1,2\n4,5.5\n").names[1] == "dry mass"
