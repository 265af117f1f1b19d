import io

import numpy as np
import pandas as pd
import pytest

import gpexp
from gpexp.cli import main
from gpexp.io.examples import read_examples

_rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"size": _rng.normal(size=24).round(2), "colour": _rng.choice(["red", "grün", "blue"], 24)}
)
FRAME["kind"] = np.where(
    FRAME["size"] + (FRAME.colour == "red") + _rng.normal(size=24) / 2 > 0.3, "yes", "no"
)
CLEAN = FRAME.to_csv(index=False)


@pytest.fixture
def classify(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(train, *arguments):
        (tmp_path / "train.csv").write_text(train, encoding="utf-8")
        status = main(["classify", "train.csv", "--target", "kind", *arguments])
        return status, *capsys.readouterr()

    return call


def test_the_probabilities_are_the_librarys_whatever_the_order_of_test_columns(classify, tmp_path):
    FRAME[["colour", "size"]].assign(note="x")[:5].to_csv("test.csv", sep=";", decimal=",", index=False)
    assert classify(CLEAN, "--predict", "test.csv", "--output", "out.csv")[0] == 0
    X = pd.get_dummies(FRAME[["size", "colour"]])
    model, written = gpexp.GPClassifier(random_state=0).fit(X, FRAME.kind), pd.read_csv(tmp_path / "out.csv")
    np.testing.assert_allclose(written["probability(yes)"], model.predict_proba(X[:5])[:, 1], rtol=1e-5)
    assert list(written.prediction) == list(model.predict(X[:5]))
    assert (written["lower(yes)"] < written["upper(yes)"]).all()


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
        FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
        FRAME.to_csv(index=False, sep=" "),
        FRAME.to_csv(),
        FRAME.to_csv(index_label=False),
        FRAME.assign(name=[f"case {k}" for k in range(24)]).to_csv(index=False),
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


def test_labels_that_look_like_formulas_stay_text(classify):
    out = classify(CLEAN.replace("yes", "=1+1").replace(",no", ",-1"), "--method", "ep")[1]
    assert set(pd.read_csv(io.StringIO(out)).prediction) == {"'=1+1", "-1"}


@pytest.mark.parametrize(
    ("train", "arguments", "message"),
    [
        (CLEAN.replace("kind", "class"), [], "no header row has a column named 'kind'"),
        (CLEAN.replace("yes", "no"), [], "must hold 2 to 50 classes, not 1"),
        (CLEAN + ",red,no\n", [], "line 26: column 'size' has no value"),
        (CLEAN + "1.2.3,red,no\n", [], "line 26: '1.2.3' in column 'size' is not a number"),
        (CLEAN + "inf,red,no\n", [], "line 26: a feature is infinite"),
        (FRAME.assign(share="12%").to_csv(), [], "column 'share' has values like '12%'"),
        (CLEAN + "1,red\n", [], "line 26 has 2 cells but the header has 3"),
        (CLEAN.replace("colour", "Size"), [], "2 columns are named 'size'"),
        (CLEAN, ["--ignore", "size", "--ignore", "colour"], "no feature column"),
        (
            CLEAN,
            ["--predict", "new.csv"],
            "new.csv: line 2: 'pink' in column 'colour' is not in the training",
        ),
        (CLEAN, ["--output", "train.csv"], "is one of the inputs"),
        (CLEAN, ["--method", "exact"], "method must be one of"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_fault_is_named_and_the_old_output_is_kept(classify, tmp_path, train, arguments, message):
    (tmp_path / "new.csv").write_text("size,colour\n1,pink\n")
    (tmp_path / "out.csv").write_text("old")
    status, _, err = classify(train, "--output", "out.csv", *arguments)
    assert (status, (tmp_path / "out.csv").read_text()) == (2, "old")
    assert message in err.splitlines()[-1]
