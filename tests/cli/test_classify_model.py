"""--save and --model."""

import doctest
import io
import json
import pickle
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from gpexp.cli import main
from gpexp.tabular.model_file import load_model, save_model

STORED = ROOT / "tests/data/models"


@pytest.fixture
def classify(tmp_path, capsys, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    shutil.copy(STORED / "format1_ep.model", tmp_path / "m")
    monkeypatch.chdir(tmp_path)
    return lambda words: (main(["classify", *shlex.split(words)]), *capsys.readouterr())


def rewrite(change=lambda contents: None, **members):
    with zipfile.ZipFile("m") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    change(contents := json.loads(files["model.json"]))
    with zipfile.ZipFile("m", "w") as archive:
        for name, content in (files | {"model.json": json.dumps(contents)} | members).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", ["format1_exact", "format1_ep"])
def test_a_model_of_format_1_predicts_what_it_did(classify, name):
    status, out, _ = classify(f"--model {name}.model --predict new.csv")
    now, then = (pd.read_csv(file).filter(regex="^(row|pr)") for file in (io.StringIO(out), f"{name}.csv"))
    assert status == 0
    pd.testing.assert_frame_equal(now, then, atol=1e-5)


@pytest.mark.parametrize(
    "flags", ["--missing impute", "--missing drop --missing-value 8.5 --categorical dose"]
)
def test_a_saved_model_predicts_as_the_fit_did(classify, flags):
    Path("new.csv").write_text("note;DOSE;Ward\na;2;7\nb;;7\nc;8,5;7\n")
    status, fitted, _ = classify(f"train.csv --target outcome --method ep {flags} --save m --predict new.csv")
    Path("train.csv").unlink()
    assert (status, len(fitted.splitlines())) == (0, 4)
    assert classify("--model m --predict new.csv")[1] == classify("new.csv --model m")[1] == fitted
    save_model(load_model(Path("m")), Path("again"))
    assert Path("again").read_bytes() == Path("m").read_bytes()


def test_a_saved_model_knows_a_code_by_its_training_rows(classify):
    Path("train.csv").write_text("dose,age,outcome\n1,20,ill\n2,95,ill\n4,60,well\n9,70,well\n")
    Path("new.csv").write_text("dose,age\n3,61\n3,99\n99,62\n")
    assert classify("train.csv --target outcome --method laplace --save m")[0] == 0
    assert (
        "line 4: '99' in column 'dose' is far from the other values, 1 to 9"
        in classify("--model m new.csv")[2]
    )
    assert classify("--model m new.csv --not-missing 99")[0] == 0


def test_a_model_of_a_complete_table_can_impute_later(classify):
    Path("train.csv").write_text("dose,outcome\n1,ill\n2,ill\n4,well\n9,well\n")
    Path("new.csv").write_text("dose\nNA\n3\n")
    assert classify("train.csv --target outcome --method laplace --save m")[:2] == (0, "")
    assert "give --missing impute" in classify("--model m --predict new.csv")[2]
    _, gap, median = classify("--model m --predict new.csv --missing impute")[1].splitlines()
    assert gap[1:] == median[1:]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--model m", "--model needs one table"),
        ("--model m train.csv --predict new.csv", "--model needs one table"),
        ("--model m new.csv --cv 3", "--cv concerns a new fit"),
        ("--model m new.csv --target dose", "m predicts 'ward', not 'dose'"),
        ("--model m new.csv --output m", "--output m is one of the inputs"),
        ("--model m format1_ep.csv", "no header row has a column named 'dose', 'outcome'"),
        ("--model absent new.csv", "absent: No such file"),
        ("--model train.csv new.csv", "train.csv: it is not a model that gpexp classify --save wrote"),
        ("train.csv", "needs a table and --target"),
    ],
)
def test_a_fault_is_named(classify, words, message):
    status, out, err = classify(words)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda c: c.update(gpexp_model_format=2, columns=0),
            "format 2, and this gpexp reads up to 1; upgrade",
        ),
        (lambda c: c.pop("gpexp_model_format"), "it is not a model"),
        (lambda c: c.pop("gaps"), "damaged.*'gaps' is a required"),
        (lambda c: c["columns"].reverse(), "damaged: its columns are not those of its classifier"),
        (lambda c: c["columns"][0].update(fill=np.nan), "damaged"),
        (lambda c: c["columns"][1].update(fill="dead"), "damaged: the categories of column 'outcome'"),
        (lambda c: c["classifier"].clear(), "^m: "),
    ],
)
def test_an_altered_model_is_refused(classify, change, message):
    rewrite(change)
    with pytest.raises(ValueError, match=message):
        load_model(Path("m"))


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_nothing_is_unpickled(classify):
    np.save(buffer := io.BytesIO(), np.array([Touch()]))
    rewrite(**{"more.npy": buffer.getvalue()})
    Path("pickle").write_bytes(pickle.dumps(Touch()))
    assert [classify(f"--model {name} new.csv")[0] for name in ("m", "pickle")] == [2, 2]
    assert not Path("ran").exists()


def test_damage_anywhere_is_refused_or_harmless(classify):
    whole, rng, refused = Path("m").read_bytes(), np.random.default_rng(0), 0
    save_model(load_model(Path("m")), Path("whole"))
    for place in [*rng.integers(len(whole), size=40), *len(whole) - rng.integers(1, 600, size=40)]:
        flipped = whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :]
        for content in (flipped, whole[:place]):
            Path("m").write_bytes(content)
            try:
                save_model(load_model(Path("m")), Path("again"))
            except ValueError:
                refused += 1
            else:
                assert Path("again").read_bytes() == Path("whole").read_bytes()
    assert refused > 80


@pytest.mark.slow
def test_the_guide_prints_what_it_shows(classify):
    sessions = re.findall(
        r"^```console\n(.*?)^```", (ROOT / "docs/classify.md").read_text("utf-8"), re.S | re.M
    )
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", "".join(sessions), flags=re.M)[1:]]
    for command, shown in steps:
        if command.startswith("cat "):
            Path(command.removeprefix("cat ")).write_text(shown, "utf-8")
            continue
        _, out, err = classify(command.removeprefix("gpexp classify "))
        printed = err.replace("gpexp: saved reliability.png\n", "") + out
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed
    assert Path("reliability.png").exists()
