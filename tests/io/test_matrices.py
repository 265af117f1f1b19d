import numpy as np
import pandas as pd
import pytest

from gpexp.io import tables
from gpexp.io.matrices import read_matrix, read_vector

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
    np.testing.assert_array_equal(read_matrix(saved(tmp_path, content), 10), MATRIX)


@pytest.mark.parametrize("text", ["1,2\n2,5\n", "1,1,1\n1,2,2\n1,2,3\n", "1,2,3\n2,9,0\n3,0,99\n", "4\n"])
def test_whole_numbers_are_not_taken_for_names(tmp_path, text):
    expected = np.loadtxt(text.splitlines(), delimiter=",", ndmin=2)
    np.testing.assert_array_equal(read_matrix(saved(tmp_path, text), 10), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2,500;1,125\n1,125;2,500\n", "line 1: '2,500' may be 2500 or 2.5; say which with --decimal"),
        ("2.500;1\n1;2.500\n", "may be 2.5 or 2500"),
        ("2.5;0,5\n0,5;2.5\n", "another decimal mark"),
        (CLEAN.replace(",1,", ",NA,"), "line 2: 'NA' is not a number"),
        (CLEAN.replace(",1,", ",,"), "line 2: an empty cell is not a number"),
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


def test_the_decimal_mark_can_be_stated(tmp_path):
    path = saved(tmp_path, "2,500;1\n1;2,500\n")
    assert [read_matrix(path, 10, mark)[0, 0] for mark in ",."] == [2.5, 2500]


def test_npy_files_and_size_limits(tmp_path):
    np.save(tmp_path / "m.npy", MATRIX)
    np.testing.assert_array_equal(read_matrix(tmp_path / "m.npy", 3), MATRIX)
    with pytest.raises(ValueError, match="limit is 2 variables"):
        read_matrix(tmp_path / "m.npy", 2)
    with pytest.raises(ValueError, match=r"not a complete \.npy"):
        read_matrix(saved(tmp_path, (tmp_path / "m.npy").read_bytes()[:-9], "cut.npy"), 3)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MOST_BYTES + 10**6)
    with pytest.raises(ValueError, match="limit for text is 128 MB"):
        read_matrix(tmp_path / "huge.csv", 3)


VECTOR = pd.Series([0, -np.inf, 1.5])


@pytest.mark.parametrize(
    "text",
    [
        "0,-inf,1.5",
        "0\n-Inf\n1,5\n",
        "lower\n0\n-inf\n1.5\n",
        "a;b;c\n0;-inf;1,5\n",
        '"","x"\n"1",0\n"2",-Inf\n"3",1.5\n',
        VECTOR.to_csv(),
        VECTOR.to_csv(index=False),
        VECTOR.to_frame().T.to_csv(),
    ],
)
def test_a_vector_as_people_save_it(tmp_path, text):
    np.testing.assert_array_equal(read_vector(saved(tmp_path, text), 3), VECTOR)
