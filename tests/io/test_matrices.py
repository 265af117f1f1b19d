import tracemalloc

import numpy as np
import pandas as pd
import pytest

from gpexp.io import tables
from gpexp.io.matrices import read_matrix

MATRIX = np.array([[2, -0.5, 0.25], [-0.5, 1, 0], [0.25, 0, 1500.5]])
CLEAN = "2,-0.5,0.25\n-0.5,1,0\n0.25,0,1500.5\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME, NAMED = pd.DataFrame(MATRIX), pd.DataFrame(MATRIX, index=list("aöc"), columns=list("aöc"))
YEARS = pd.DataFrame(MATRIX, index=[2001, 2002, 2005], columns=[2001, 2002, 2005])


def saved(tmp_path, content, name="m.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   ").replace("\n", "\n  "),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n\n,,,\n"),
        CLEAN.replace("-", "−").replace("1500.5", '"1,500.50"'),
        CLEAN.replace("1500.5", "1.5005D+03"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# saved by numpy\n" + CLEAN,
        "Covariances of 3 assets\n\nx,y,z\n" + CLEAN + "Source: our own data\n",
        CLEAN.replace("1500", "1 500"),
        "Table 1\n" + CLEAN.replace(",", " "),
        GERMAN,
        "sep=;\n" + GERMAN.replace("1500", "1.500"),
        FRAME.to_csv(),
        FRAME.to_csv(index=False),
        FRAME.to_csv(header=False),
        FRAME.to_csv(index_label="name"),
        FRAME.to_csv(sep="\t"),
        FRAME.to_csv(sep=" "),
        FRAME.to_string(),
        YEARS.to_csv(),
        *(pd.DataFrame(MATRIX, names, names).to_csv() for names in (["1Y", "5Y", "10Y"], ["<1", "<5", ">5"])),
        CLEAN.replace(",", ",\t"),
        "2\t\t-0.5\t0.25\n-0.5\t1\t\t0\n0.25 0\t1500.5\n",
        "a\tb\tc\n" + CLEAN.replace(",", "\t\t"),
        NAMED.to_csv(),
        NAMED.set_axis(list("abc")).set_axis(list("abc"), axis=1).to_csv().replace("-", "−"),
        NAMED.to_csv(sep=";", decimal=",").encode("cp1252"),
        NAMED.to_csv(sep="\t").encode("utf-16"),
        '"","V1","V2","V3"\n"1",2,-0.5,0.25\n"2",-0.5,1,0\n"3",0.25,0,1500.5\n',
        '"V1" "V2" "V3"\n"1" 2 -0.5 0.25\n"2" -0.5 1 0\n"3" 0.25 0 1500.5\n',
        "     [,1] [,2] [,3]\n[1,] 2 -0.5 0.25\n[2,] -0.5 1 0\n[3,] 0.25 0 1500.5\n",
    ],
    ids=lambda content: repr(content[:24]),
)
def test_a_matrix_as_people_save_it(tmp_path, content):
    np.testing.assert_array_equal(read_matrix(saved(tmp_path, content), 10).values, MATRIX)


@pytest.mark.parametrize("text", ["1,2\n2,5\n", "1,1,1\n1,2,2\n1,2,3\n", "1,2,3\n2,9,0\n3,0,99\n", "4\n"])
def test_whole_numbers_are_not_taken_for_names(tmp_path, text):
    expected = np.loadtxt(text.splitlines(), delimiter=",", ndmin=2)
    np.testing.assert_array_equal(read_matrix(saved(tmp_path, text), 10).values, expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2,500;1,125\n1,125;2,500\n", "line 1: '2,500' may be 2500 or 2.5; say which with --decimal"),
        ("2.500;1\n1;2.500\n", "may be 2.5 or 2500"),
        ("2.5;0,5\n0,5;2.5\n", "another decimal mark"),
        (CLEAN.replace(",1,", ",NA,"), "line 2: 'NA' is not a number"),
        (CLEAN.replace(",1,", ",,"), "line 2: an empty cell is not a number"),
        (CLEAN.replace(",1,", ",,").replace(",", "\t"), "line 2: an empty cell is not a number"),
        (CLEAN.replace("2,", "x,", 1), "line 1: 'x' is not a number"),
        (CLEAN.replace(",1,", ","), "line 2 has 2 cells but line 1 has 3"),
        ("1,0.5,0\n0.5,1,0\n", "must be square, but has 2 rows of 3"),
        (",b,a\na,1,0\nb,0,2\n", "in different orders"),
        (NAMED.to_csv().replace("2.0", "#DIV/0!"), "line 2: '#DIV/0!' is not a number"),
        (CLEAN.replace("2,", "#N/A,", 1), "line 1: '#N/A' is not a number"),
        (NAMED.to_csv() + "total,1,1,1\n", "has 4 rows of 3"),
        ("", "no row of numbers"),
        (b"PK\x03\x04\x00\x00\x00", "not a text file"),
    ],
)
def test_a_fault_or_an_ambiguity_is_named(tmp_path, content, message):
    with pytest.raises(ValueError, match=f"m.csv: .*{message}"):
        read_matrix(saved(tmp_path, content), 10)


def test_names_with_spaces_between_tabs(tmp_path):
    text = "leaf length\tleaf width\nleaf length\t2\t0.5\nleaf width\t0.5\t1\n"
    assert read_matrix(saved(tmp_path, text), 2).names == ["leaf length", "leaf width"]


def test_the_decimal_mark_can_be_stated(tmp_path):
    path = saved(tmp_path, "2,500;1\n1;2,500\n")
    assert [read_matrix(path, 10, mark).values[0, 0] for mark in ",."] == [2.5, 2500]


def test_npy_files_and_size_limits(tmp_path):
    np.save(tmp_path / "m.npy", MATRIX)
    np.testing.assert_array_equal(read_matrix(tmp_path / "m.npy", 3).values, MATRIX)
    with pytest.raises(ValueError, match="limit is 2 variables"):
        read_matrix(tmp_path / "m.npy", 2)
    with pytest.raises(ValueError, match=r"not a complete \.npy"):
        read_matrix(saved(tmp_path, (tmp_path / "m.npy").read_bytes()[:-9], "cut.npy"), 3)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MOST_BYTES + 10**6)
    with pytest.raises(ValueError, match="limit for text is 128 MB"):
        read_matrix(tmp_path / "huge.csv", 3)


def test_short_floats_and_rounding_are_left_for_the_library_to_judge(tmp_path):
    np.save(tmp_path / "m.npy", MATRIX.astype(">f4"))
    assert read_matrix(tmp_path / "m.npy", 3).values.dtype == np.float32
    assert read_matrix(saved(tmp_path, "1,0.3334\n0.3333,1\n"), 3).values.tolist() == [
        [1, 0.3334],
        [0.3333, 1],
    ]
    assert read_matrix(saved(tmp_path, "1,0\n1e-17,1\n"), 3).values.tolist() == [[1, 0], [1e-17, 1]]


@pytest.mark.parametrize("text", ["1,35\n", "variance\n1,35\n", "0\n1,35\n", "1.35", ",a\na,1.35\n"])
def test_one_variance(tmp_path, text):
    assert read_matrix(saved(tmp_path, text), 3).values.tolist() == [[1.35]]


@pytest.mark.parametrize("text", ["1\n0.5 1\n", "a,b\n1\n0.5,1\n", "1;0,5\n1\n", "1,\n0.5,1\n"])
def test_the_smallest_triangle(tmp_path, text):
    assert read_matrix(saved(tmp_path, text), 3).values.tolist() == [[1, 0.5], [0.5, 1]]


LOWER = NAMED.where(np.tri(3, dtype=bool))


@pytest.mark.parametrize(
    ("text", "side"),
    [
        ("2\n-0.5,1\n0.25,0,1500.5\n", "lower"),
        ("2\n-0,5 1\n0,25 0 1500,5\n", "lower"),
        ("2;;\n-0,5;1;\n0,25;0;1500,5\n", "lower"),
        ("Covariances\na 2\nö -0.5 1\nc 0.25 0 1500.5\n", "lower"),
        (LOWER.to_csv(), "lower"),
        (LOWER.to_csv(na_rep="NA", header=False, index=False), "lower"),
        (LOWER.to_csv(na_rep="-", sep="\t"), "lower"),
        ("2 -0.5 0.25\n    1 0\n      1500.5\n", "upper"),
        (LOWER.T.to_csv(), "upper"),
        (LOWER.T.to_csv(header=False, index=False), "upper"),
    ],
)
def test_a_triangle_is_mirrored(tmp_path, text, side):
    matrix = read_matrix(saved(tmp_path, text), 10)
    np.testing.assert_array_equal(matrix.values, MATRIX)
    assert f"the {side} triangle is mirrored" in matrix.summary


@pytest.mark.parametrize("half", [np.tril, np.triu])
def test_a_triangle_padded_with_zeros_may_be_a_factor(tmp_path, half):
    path = saved(tmp_path, pd.DataFrame(half(MATRIX)).to_csv())
    with pytest.raises(ValueError, match="half of a covariance or a Cholesky factor; give --triangle"):
        read_matrix(path, 3)
    np.testing.assert_array_equal(read_matrix(path, 3, triangle=True).values, MATRIX)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b,c\na,,,\nb,0.5,,\nc,0.2,0.1,\n", "lacks the diagonal"),
        (",a,b\nb,0.5,\nc,0.2,0.1\n", "lacks the diagonal"),
        ("2\n-0.5,1\n0.25,1500.5\n", "line 2 has 2 cells but line 1 has 1"),
        ("2,,\n-0.5,1,\n0.25,,1500.5\n", "line 3: an empty cell"),
    ],
)
def test_a_triangle_with_a_hole_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read_matrix(saved(tmp_path, text), 10)


@pytest.mark.parametrize("form", ["ragged lower", "ragged upper", "padded lower", "padded upper"])
@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.slow
def test_a_triangle_with_more_rows_than_are_sampled(tmp_path, form, is_named):
    cov, names = np.cov(np.random.default_rng(0).random((250, 9))).round(4), [f"v{k}" for k in range(250)]
    lines = [["", *names]] * is_named
    for k, row in enumerate(cov.astype(str).tolist()):
        pad = [""] * form.startswith("padded")
        half = row[: k + 1] + pad * (249 - k) if form.endswith("lower") else pad * k + row[k:]
        lines.append([names[k]] * is_named + half)
    matrix = read_matrix(saved(tmp_path, "\n".join(map(",".join, lines))), 250)
    assert (matrix.values.tolist(), matrix.names) == (cov.tolist(), names if is_named else None)


def test_the_summary_tells_what_was_read_and_what_was_not(tmp_path):
    assert read_matrix(saved(tmp_path, f"Three assets\n{NAMED.to_csv()}Source: us\n"), 3).summary == (
        "read 3 rows and 3 columns, parted by commas; header on line 2; names a, ö, c; "
        "row names in column 1; skipped line 1 ('Three assets'), line 6 ('Source: us')"
    )


def test_both_axes_follow_the_names_that_are_asked_for(tmp_path):
    matrix = read_matrix(saved(tmp_path, NAMED.to_csv()), 3, names=["C", "a", "ö"])
    np.testing.assert_array_equal(matrix.values, NAMED.loc[list("caö"), list("caö")])


def test_text_is_not_held_many_times_over(tmp_path):
    path = tmp_path / "m.csv"
    np.savetxt(path, np.random.default_rng(0).random((400, 400)), fmt="%.2f", delimiter=",")
    tracemalloc.start()
    try:
        read_matrix(path, 400)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 6 * path.stat().st_size
