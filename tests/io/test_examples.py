import numpy as np
import pandas as pd
import pytest

from gpexp.io.examples import read_examples

_rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"size": _rng.normal(size=24).round(2), "colour": _rng.choice(["red", "grün", "blue"], 24)}
)
FRAME["kind"] = np.where(
    FRAME["size"] + (FRAME.colour == "red") + _rng.normal(size=24) / 2 > 0.3, "yes", "no"
)
CLEAN = FRAME.to_csv(index=False)


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
        FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
        FRAME.to_csv(index=False, sep=" "),
        FRAME.to_csv(),
        FRAME.to_csv(index_label=False),
        FRAME.set_axis([f"case {k}" for k in range(24)]).to_csv(index_label="name"),
        "\ufeffSurvey, by kind\n\n" + CLEAN.replace("\n", "\r\n,,\r\n"),
        CLEAN.replace("kind", " Kind ").replace("yes", " YES", 2).replace("red", "Red ", 1),
    ],
    ids=lambda content: repr(content[:20]),
)
def test_a_table_as_people_save_it(tmp_path, content):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    examples = read_examples(tmp_path / "t.csv", "kind")
    np.testing.assert_array_equal(examples.X, pd.get_dummies(FRAME[["size", "colour"]]).to_numpy(float))
    assert examples.labels == list(FRAME.kind)


def read(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return read_examples(tmp_path / "t.csv", "kind", **options)


def with_feature(values):
    return pd.DataFrame({"f": values * 2, "kind": ["a", "b"] * len(values)}).to_csv(index=False)


@pytest.mark.parametrize(
    "rows",
    [
        '3,a,"unsure\n4,b,ok\n5,b,ok\n',
        '3,a,"unsure\n4,b,"fine" he said\n5,b,ok\n',
        '3,a,"unsure\n4,b,ok\n5,b,12"\n',
    ],
)
def test_an_open_quotation_mark_hides_no_rows(tmp_path, rows):
    with pytest.raises(ValueError, match="line 3: a quotation mark is not closed"):
        read(tmp_path, f"x,kind,remark\n1,a,ok\n{rows}", ignore=["remark"])


def test_a_quoted_cell_may_hold_line_breaks_and_separators(tmp_path):
    text = 'x,kind,remark\n1,a,"unsure,\n\nask ""Jo"""\n2,b,12" pipe\n3,b,ok\n'
    assert read(tmp_path, text, ignore=["remark"]).X.ravel().tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("values", "count"),
    [
        (["AA", "Aa", "aa"], 3),
        (["AaBb", "AABB", "aabb", "Aabb"], 4),
        (["mM", "MM", "nM"], 3),
        (["Red", "red", "RED ", "blue", "green"], 3),
        (["M", "m", "F", "f", "other"], 3),
    ],
)
def test_case_parts_codes_and_not_words(tmp_path, values, count):
    examples = read(tmp_path, with_feature(values))
    assert examples.X.shape[1] == len(np.unique(examples.X, axis=0)) == count
    assert any("--case" in note for note in examples.notes)
    for keep, spell in ((True, str.strip), (False, lambda text: text.strip().lower())):
        X = read(tmp_path, with_feature(values), keep_case=keep).X
        assert len(np.unique(X, axis=0)) == len(set(map(spell, values)))


@pytest.mark.parametrize(
    "values",
    [
        ["70 kg", "82 kg", "65 kg"],
        ["70kg", "82kg", "65kg"],
        ["0.5", "<0.1", "<0.1"],
        ["3", "> 100", "> 100"],
        ["0.5", "trace", "trace"],
        ["$5", "$7", "$9"],
        ["2024-01-05", "2024-02-05"],
    ],
)
def test_measurements_do_not_become_categories_unasked(tmp_path, values):
    with pytest.raises(ValueError, match=r"column 'f'.*--categorical"):
        read(tmp_path, with_feature(values))
    X = read(tmp_path, with_feature(values), categorical=["f"]).X
    assert len(np.unique(X, axis=0)) == len(set(values))


@pytest.mark.parametrize("values", [["1st", "2nd", "3rd"], ["18-25", "26-40", "41+"], ["1a", "1b", "2a"]])
def test_categories_may_start_with_a_digit(tmp_path, values):
    np.testing.assert_array_equal(read(tmp_path, with_feature(values)).X[:3], np.eye(3))
