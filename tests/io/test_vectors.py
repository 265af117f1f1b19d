import numpy as np
import pandas as pd
import pytest

from gpexp.io.variables import read_vector

VECTOR = pd.Series([0, -np.inf, 1.5])
NAMED = VECTOR.set_axis(["a", "site 2", "3M"])


def read(tmp_path, text, size=3, **options):
    (tmp_path / "v.csv").write_text(text, encoding="utf-8")
    return read_vector(tmp_path / "v.csv", size, **options)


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
        NAMED.to_csv(header=False),
    ],
)
def test_as_people_save_it(tmp_path, text):
    np.testing.assert_array_equal(read(tmp_path, text).values, VECTOR)


@pytest.mark.parametrize(
    "text",
    [
        NAMED.to_csv(),
        NAMED.to_csv(header=False),
        NAMED.rename("mean").to_csv(sep=";", decimal=",", index_label="asset"),
        NAMED.to_frame().T.to_csv(),
        NAMED.to_frame().T.to_csv(index=False),
        NAMED.to_frame().T.to_csv(index=False).replace("\n", "\nkg,-,(USD)\n", 1),
        NAMED.rename("mean").to_csv().replace("\n", "\n,-\n", 1),
    ],
)
def test_names_are_matched(tmp_path, text):
    vector = read(tmp_path, text, names=["3m", "A", "site 2"])
    assert vector.values.tolist() == [1.5, 0, -np.inf]
    assert vector.summary.endswith("matched by name")
    with pytest.raises(ValueError, match="no variable named 'b'"):
        read(tmp_path, text, names=["a", "b", "3M"])
    with pytest.raises(ValueError, match=r"no variable named 'x'.*--by-position"):
        read(tmp_path, text, names=["x", "y", "z"])
    for made_up in (["0", "1", "2"], ["V1", "V2", "V3"]):
        np.testing.assert_array_equal(read(tmp_path, text, names=made_up).values, VECTOR)


def test_numbers_serve_as_names(tmp_path):
    years = ["2001", "2002", "2005"]
    assert read(tmp_path, "2005,0.3\n2001,0.1\n2002,0.2\n", names=years).values.tolist() == [0.1, 0.2, 0.3]
    assert read(tmp_path, "2005,2001,2002\n0.3,0.1,0.2\n", names=years).values.tolist() == [0.1, 0.2, 0.3]
    from_r = '"","x"\n"1",0.1\n"2",0.2\n"3",0.3\n'
    assert read(tmp_path, from_r, names=["0", "1", "2"]).values.tolist() == [0.1, 0.2, 0.3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0.5,0.2\n", "must hold 2 numbers.* give --row-names yes"),
        ("0 0.5 0.2\n", "must hold 2 numbers"),
        ("a,b,c\n1,0.5,0.2\n", "must hold 2 numbers"),
        ("mean\n0\n0.5\n0.2\n", "must hold 2 numbers"),
        ("NA\n0.5\n0.2\n", "must hold 2 numbers"),
        ("a,NA\nb,0.5\nc,0.2\n", "must hold 2 numbers"),
        ("0.5\n0.2\nNA\n", "must hold 2 numbers"),
        ("0.5\nNA\n", "line 2: 'NA' is not a number"),
        ("0,5\n1,5\n", "give --decimal , or --row-names yes"),
        ("plot 1,5\nplot 2,7\n", "give --separator"),
    ],
)
def test_nothing_is_dropped_to_make_it_fit(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, 2)


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("1,0.5,0.2\n", {"row_names": True}, [0.5, 0.2]),
        ("0,5\n1,5\n", {"row_names": True}, [5, 5]),
        ("0,5\n1,5\n", {"decimal": ","}, [0.5, 1.5]),
        ("plot 1,5\nplot 2,7\n", {"separator": ","}, [5, 7]),
        ("site,mean\nplot 1,5\nplot 2,7\n", {}, [5, 7]),
    ],
)
def test_a_flag_or_a_header_settles_it(tmp_path, text, options, values):
    assert read(tmp_path, text, 2, **options).values.tolist() == values
