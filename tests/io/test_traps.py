"""What hand-made tables hold: totals, codes for gaps, identifiers, and text that looks like numbers."""

import numpy as np
import pandas as pd
import pytest

from gpexp.io.examples import read_examples
from gpexp.io.gaps import Gaps
from gpexp.io.matrices import read_matrix
from gpexp.io.points import read_points
from gpexp.io.variables import read_vector

_rng = np.random.default_rng(0)
PILOT = pd.DataFrame({"x": _rng.uniform(0, 5, 24).round(2), "y": _rng.normal(3, 1, 24).round(3)})
TABLE = PILOT.assign(kind=[0, 1] * 12)


@pytest.fixture
def saved(tmp_path):
    def call(content, name="t.csv"):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return call


def measurements(rng):
    """Columns of many kinds, rounded as people round them."""
    n = rng.integers(6, 60)
    draws = [
        lambda: rng.normal(rng.normal() * 10, 10 ** rng.uniform(0, 2), n).round(rng.integers(2, 5)),
        lambda: rng.lognormal(0, rng.uniform(0.2, 1.5), n).round(3),
        lambda: np.sort(rng.uniform(0, 100, n)).round(1),
        lambda: rng.integers(0, 10 ** rng.integers(2, 5), n),
        lambda: rng.normal(size=n),
    ]
    return pd.DataFrame({f"x{k}": draws[rng.integers(5)]() for k in range(rng.integers(2, 6))})


def test_a_total_is_known_by_its_values_and_other_rows_are_left_alone(saved):
    rng = np.random.default_rng(0)
    for _ in range(40):
        frame = measurements(rng)
        assert len(read_points(saved(frame)).values) == len(frame)
        name, is_first = rng.choice(["Summe", "All", "合計", "", None]), rng.random() < 0.2
        total = (
            (frame.sum() if rng.random() < 0.5 else frame.mean()).round(rng.integers(3, 9)).to_frame(name).T
        )
        both = pd.concat([total, frame] if is_first else [frame, total])
        path = saved(both.to_csv(index=name is not None))
        with pytest.raises(
            ValueError, match=f"line {2 if is_first else len(both) + 1} may be.*--totals drop"
        ):
            read_points(path)
        np.testing.assert_array_equal(read_points(path, totals="drop").values, frame)
        assert len(read_points(path, totals="keep").values) == len(both)


GROUPS = [PILOT[k : k + 8] for k in (0, 8, 16)]


@pytest.mark.parametrize(
    "text",
    [
        pd.concat([PILOT, PILOT.describe()]).to_csv(),
        pd.concat([PILOT, PILOT.agg(["sum", "mean", "std"]).round(2)]).to_csv(index=False),
        PILOT.to_csv(index=False) + f"Gesamt,{PILOT.y.sum():.3f}\n",
        "x,y\n"
        + "".join(g.to_csv(index=False, header=False) + "{:.2f},{:.3f}\n".format(*g.sum()) for g in GROUPS),
        pd.concat([*(pd.concat([g, g.agg(["mean"]).round(3)]) for g in GROUPS), PILOT.agg(["sum"])]).to_csv(),
    ],
    ids=["describe", "three", "in a column of numbers", "subtotals", "means of groups"],
)
def test_several_rows_of_statistics(saved, text):
    with pytest.raises(ValueError, match="may be a total"):
        read_points(saved(text))
    np.testing.assert_array_equal(read_points(saved(text), totals="drop").values, PILOT)


@pytest.mark.parametrize(
    "values",
    [
        [[0, 0], [1, 0], [0, 1], [1, 1]],
        [[100, 5, 20], [200, 5, 40], [100, 15, 40], [200, 15, 20], [150, 10, 30]],
        [[0.1 * 2**k, 1 / (k + 3)] for k in range(12)],
        [[2**k, 3 * 2**k] for k in range(14)],
        [[k / 7, 2 * k / 7, 3 * k / 7, k / 3] for k in range(30)],
        [[100 * k, k % 2] for k in (1, 2, 3, 4, 10)],
        [[10.0**k, k % 3] for k in range(-4, 6)],
        [[k, k % 7] for k in range(1, 100)],
    ],
    ids=["square", "centre", "doubling", "powers", "lines", "doses", "decades", "to 99"],
)
def test_a_design_has_no_total_and_no_code(saved, values):
    frame = pd.DataFrame(values).round(9).add_prefix("x")
    np.testing.assert_array_equal(read_points(saved(frame)).values, frame)


def test_no_row_of_data_goes_with_a_total(saved):
    """Though it has the least or the median of each column."""
    frame = pd.DataFrame(np.r_[np.random.default_rng(0).poisson(1, (37, 4)), np.eye(3, 4, -1)]).add_prefix(
        "x"
    )
    path = saved(pd.concat([frame, frame.agg(["mean"]).round(2)]))
    np.testing.assert_array_equal(read_points(path, totals="drop").values, frame)


def test_a_total_is_no_class_and_a_constraint_no_total(saved):
    path = saved(pd.concat([TABLE, TABLE.agg(["sum"]).set_axis(["Total"])]).to_csv())
    with pytest.raises(ValueError, match="line 26 may be a total"):
        read_examples(path, "kind")
    assert read_examples(path, "kind", totals="drop").labels == ["0", "1"] * 12
    assert len(read_points(path, are_data=False).values) == 25


@pytest.mark.parametrize("code", [-999, 9999, -99, 99.9, -9999.99, 1e30, -32768, -500])
@pytest.mark.parametrize("count", [1, 16])
def test_a_code_stands_far_from_the_rest_however_many_rows_have_it(saved, code, count):
    frame = TABLE.assign(y=TABLE.y.mask(TABLE.index.isin(range(3, 3 + count)), code))
    for read in (read_points, lambda path, **flags: read_examples(path, "kind", **flags)):
        with pytest.raises(
            ValueError, match=r"line 5: .* in column 'y' .*--missing-value.*--not-missing"
        ) as error:
            read(saved(frame))
        offered = [str(error.value).split()[-1]]
        assert read(saved(frame), not_missing=offered).values[3, 1] == code
        with pytest.raises(ValueError, match="--missing drop"):
            read(saved(frame), missing_value=offered)
        assert len(read(saved(frame), missing_value=offered, missing="drop").values) == 24 - count


def test_a_long_table_has_the_same_traps(saved):
    """Though it is read in bulk, and its first rows alone show that it has names."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12_000, 2)).round(3)).add_prefix("x")
    frame.index, frame.iloc[9000, 1] = frame.index.map("s{}".format), -999
    path = saved(pd.concat([frame, frame.agg(["mean"])]).to_csv(index_label="site", sep=";", decimal=","))
    with pytest.raises(ValueError, match="line 12002 may be a total"):
        read_points(path)
    with pytest.raises(ValueError, match="line 9002: '-999,0' in column 'x1'"):
        read_points(path, totals="drop")
    np.testing.assert_array_equal(read_points(path, totals="drop", not_missing=[-999]).values, frame)


@pytest.mark.parametrize(
    "cell", ["1e", "1_0", "0x1F", "TRUE", "1.5.2", "1,5", "1D2", "--1", "1 e3", "NA", "1e5x"]
)
def test_what_is_no_number_in_a_short_table_is_none_in_a_long_one(saved, cell):
    for rows in (3, 12_000):
        with pytest.raises(ValueError, match=f"line {rows + 2}: '{cell}'"):
            read_points(saved("x\ty\n" + "0.5\t1\n" * rows + f"{cell}\t2\n"))


def test_codes_elsewhere(saved, tmp_path):
    with pytest.raises(ValueError, match="line 3: '-999' in column 'kind'"):
        read_examples(saved(TABLE.assign(kind=[0, -999] + [0, 1] * 11)), "kind")
    with pytest.raises(ValueError, match=r"'-999\.0' in column 'x'"):
        read_points(saved(PILOT.assign(x=[-999, 9999, *PILOT.x[2:] * 1000])))
    examples = read_examples(saved(TABLE), "kind")
    with pytest.raises(ValueError, match="line 2: '999' in column 'y'"):
        examples.encoding.read(saved("x,y\n1000,999\n"), Gaps(), examples.values)
    with pytest.raises(ValueError, match=r"line 2: -999 in column 1.*--not-missing -999"):
        read_vector(saved("0.5\n-999\n1\n"), 3, are_data=True)
    assert read_vector(saved("0.5\n-999\n1\n"), 3).values[1] == -999
    np.save(path := tmp_path / "p.npy", np.r_[PILOT, [[1, -999]]])
    with pytest.raises(ValueError, match="row 25: -999 in column 2"):
        read_points(path)
    np.testing.assert_array_equal(read_points(path, missing_value=[-999], missing="drop").values, PILOT)


@pytest.mark.parametrize("pair", [("250.1", "250.10"), ("1", "1.0"), ("7", "007"), ("1E2", "100")])
def test_labels_that_are_one_number_raise_a_question(saved, pair):
    path = saved(PILOT.assign(kind=[*pair, "2"] * 8))
    with pytest.raises(ValueError, match=r"line 3: .* column 'kind' .*--numeric or --categorical"):
        read_examples(path, "kind")
    assert read_examples(path, "kind", categorical=["kind"]).labels[:2] == list(pair)
    assert read_examples(path, "kind", numeric=["kind"]).labels[:2] == [pair[0]] * 2


@pytest.mark.parametrize("pair", [("250.1", "250.10"), ("1" * 18, "1" * 17 + "2")])
def test_codes_in_a_feature_are_not_merged(saved, pair):
    path = saved(TABLE.assign(code=pair * 12))
    with pytest.raises(ValueError, match=r"column 'code' .*--numeric"):
        read_examples(path, "kind")
    assert read_examples(path, "kind", categorical=["code"]).values[:2, 2].tolist() == [0, 1]


def test_a_new_code_is_not_taken_for_an_old_one(saved):
    encoding = read_examples(saved(TABLE.assign(c=["250.1", "1D2"] * 12)), "kind", categorical=["c"]).encoding
    for code in ("250.10", "1E2"):
        with pytest.raises(ValueError, match="is not in the training data"):
            encoding.read(saved(f"x,y,c\n1,2,{code}\n"), Gaps())


def with_first(name, cells):
    return pd.concat([pd.Series(cells, name=name), TABLE], axis=1)


WELLS = [f"{plate}{row}{k}" for plate in (1, 3) for row in "DE" for k in range(1, 7)]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("well", WELLS),
        ("patient_id", range(1, 25)),
        ("PassengerId", _rng.permutation(900)[:24]),
        ("No.", range(101, 125)),
        ("plot", [f"plot {k}" for k in range(24)]),
        ("tag", [f"#{k}" for k in range(24)]),
        ("", pd.date_range("2024-01-01", periods=24)),
    ],
)
def test_only_the_first_column_names_the_rows(saved, name, cells):
    frame = with_first(name, cells)
    np.testing.assert_array_equal(read_points(saved(frame)).values, TABLE)
    np.testing.assert_array_equal(read_examples(saved(frame), "kind").X, PILOT)
    path = saved(frame[["x", name, "y", "kind"]])
    with pytest.raises(ValueError, match=r"line 2: .*column .*--ignore"):
        read_examples(path, "kind")
    np.testing.assert_array_equal(read_examples(path, "kind", ignore=[name or "column 2"]).X, PILOT)


@pytest.mark.parametrize(
    "cells",
    [
        range(1, 25),
        np.delete(np.arange(26), [4, 9]),
        10_000 + np.sort(np.random.default_rng(0).choice(900, 24, replace=False)),
        [f"{k}E2" for k in range(1, 25)],
    ],
)
def test_a_first_column_that_may_be_names_or_numbers_raises_a_question(saved, cells):
    path = saved(with_first("Probe", cells))
    with pytest.raises(ValueError, match=r"column 'Probe' .*--row-names yes or --row-names no"):
        read_examples(path, "kind")
    assert [read_examples(path, "kind", row_names=flag).X.shape[1] for flag in (True, False)] == [2, 3]


AMOUNTS = ["CHF {}.62", "₹{}.62", "R$ {},62", "{}3/61", "{} kr", "pH {}.5", "{}.5 ± 0.1", "USD{}", "Rp {}00"]
DATES = [
    "{:02}/05/2024",
    "{:02}.01.2024",
    "{:02}-Jan-2024",
    "2024-01-{:02} 00:00:00",
    "1/{}/24",
    "{}-Jan",
    "Jan-{:02}",
    "{}. März 2024",
]


@pytest.mark.parametrize("form", [*AMOUNTS, *DATES, "Jan {}, 2024", "9:{:02}"])
def test_amounts_and_dates_are_neither_names_nor_categories(saved, form):
    what = "an amount" if form in AMOUNTS else "a date"
    for count in (3, 24):
        path = saved(with_first("f", [form.format(1 + k % count) for k in range(24)]))
        for read in (read_points, lambda path: read_examples(path, "kind")):
            with pytest.raises(ValueError, match=f"line 2: column 'f' has values like .* {what} is not"):
                read(path)
    np.testing.assert_array_equal(read_points(path, row_names=True).values, TABLE)


@pytest.mark.parametrize(
    ("header", "mark"), [("x1 y x2", " "), ("x1,y,x2", ","), ("made today\nx1 y x2", ",")]
)
def test_the_header_that_numpy_writes(tmp_path, header, mark):
    np.savetxt(path := tmp_path / "t.txt", TABLE, delimiter=mark, header=header, footer="the end")
    assert read_points(path).names == ["x1", "y", "x2"]
    assert list(read_examples(path, "x2").encoding.columns) == ["x1", "y"]


def test_a_name_may_start_with_a_hash_and_a_row_be_commented_out(saved):
    assert read_points(saved("n,x\n#a,1\nb,2\n# c,3\n#d,4.5\ne,6\n")).values.ravel().tolist() == [
        1,
        2,
        4.5,
        6,
    ]
    assert read_points(saved('# a "remark\n1 2.5\n3 4\n')).values.tolist() == [[1, 2.5], [3, 4]]
    assert read_points(saved("x,y\n1,2\n#3,4\n5,6.5\n")).values.tolist() == [[1, 2], [5, 6.5]]


@pytest.mark.parametrize(("labels", "target"), [([1, 2], "1"), ([2, 1], "1"), (["ill", "well"], "ill")])
def test_a_row_of_data_is_no_header(saved, labels, target):
    with pytest.raises(ValueError, match="looks like a row of data; add a header"):
        read_examples(saved(PILOT.assign(kind=labels * 12).to_csv(index=False, header=False)), target)
    assert len(read_examples(saved(TABLE.set_axis(range(3), axis=1)), "2").labels) == 24


@pytest.mark.parametrize("units", ["-,,", "mg,-,", "(m),[kg/m3],-"])
def test_units_are_skipped_in_every_table(saved, units):
    path = saved(TABLE.to_csv(index=False).replace("\n", f"\n{units}\n", 1))
    np.testing.assert_array_equal(read_points(path).values, TABLE)
    np.testing.assert_array_equal(read_examples(path, "kind").X, PILOT)


@pytest.mark.parametrize("error", ["#WERT!", "#¡VALOR!", "#ДЕЛ/0!", "#NV", "#NOME?", "Err:502"])
def test_a_spreadsheets_error_is_a_gap_in_any_language(saved, error):
    path = saved(with_first("c", [error, *["a", "b"] * 11, "a"]))
    with pytest.raises(ValueError, match="line 2: column 'c' has no value"):
        read_examples(path, "kind")
    assert len(read_examples(path, "kind", missing="drop").labels) == 23


WEKA = "'40-49','3',1.5,'relapse'\n'50-59','1',?,'no, none'\n'40-49','1',2,'relapse'\n"
ARFF = "@relation r\n@attribute age {'40-49','50-59'}\n@attribute grade {'1','3'}\n@attribute size real\n"


def test_wekas_files(saved):
    arff = saved(f"% a remark\n{ARFF}@attribute kind {{'relapse','no, none'}}\n@data\n%\n{WEKA}", "t.arff")
    for path, grades, line in ((saved("age,grade,size,kind\n" + WEKA), [3, 1, 1], 3), (arff, [1, 0, 0], 10)):
        examples = read_examples(path, "kind", missing="impute")
        assert examples.labels == ["relapse", "no, none", "relapse"]
        np.testing.assert_array_equal(examples.values.T, [[0, 1, 0], grades, [1.5, np.nan, 2]])
        with pytest.raises(ValueError, match=f"line {line}: column 'size' has no value"):
            read_examples(path, "kind")
    with pytest.raises(ValueError, match="cannot be read as ARFF"):
        read_points(saved(ARFF, "t.arff"))


@pytest.mark.parametrize("header", ["u,v", "site,v"])
def test_a_title_may_have_a_number(saved, header):
    rows = "0.2,1.5\n0.4,2.5\n0.7,1\n" if header == "u,v" else "A,1.5\nB,2.5\nC,1\n"
    assert read_points(saved(f"Plots, 2024\n{header}\n{rows}")).values[:, -1].tolist() == [1.5, 2.5, 1]


COV = np.array([[1.5, 0.25, 0], [0.25, 2.25, 0.5], [0, 0.5, 1]])


@pytest.mark.parametrize(
    "names", [["GDP", "INF", "NA"], ["NA", "INF", "None"], [0.5, 1.0, 10.0], ["#1", "#2", "#3"]]
)
@pytest.mark.parametrize("corner", [None, "tenor"])
def test_a_variable_may_have_any_name(saved, names, corner):
    matrix = read_matrix(saved(pd.DataFrame(COV, names, names).to_csv(index_label=corner)), 3)
    assert (matrix.names, matrix.values.tolist()) == (list(map(str, names)), COV.tolist())
    mean = pd.Series([1, 2, 3.5], names, name="mean")[::-1]
    assert read_vector(saved(mean.to_csv()), 3, names=matrix.names).values.tolist() == [1, 2, 3.5]


SPACED = ["leaf length", "leaf width", "mass"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a,b\na,100%,25%\nb,25%,100%\n", "line 2: '100%' is not a number, in column 'a'; .* 0.25 for 25%"),
        (pd.DataFrame(COV, SPACED, SPACED).to_string(), "line 2: spaces .* 'leaf length' in column 1"),
        (",a,b,c\na,1,,0.5\nb,,,\nc,0.5,,1\n", "line 3 and column 'b' have no values"),
        ("NaN,NaN,NaN\nNaN,1,0.5\nNaN,0.5,1\n", "line 1 and column 1 have no values"),
        ("1,0.5,nan\n0.5,1,nan\nnan,nan,nan\n", "line 3 and column 3 have no values"),
    ],
)
def test_a_refusal_names_the_cause(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_matrix(saved(text), 3)
