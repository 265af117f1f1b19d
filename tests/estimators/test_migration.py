"""What earlier releases pickled gives the answers that it gave there. test_stored.py has more of 0ae7ca6."""

import json
import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from support import ROOT

import gpexp

FOLDER = ROOT / "tests" / "data" / "classifiers"
KINDS = ROOT / "tests" / "data" / "0ae7ca6_kinds"
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
NEW = np.array(ANSWERS["new"])

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def load(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def assert_same(got, expected):
    np.testing.assert_allclose(got, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", ANSWERS["models"])
def test_a_released_pickle_answers_as_it_did(name):
    model, then = load(name), ANSWERS["models"][name]
    new = pd.DataFrame(NEW, columns=["dose", "age"]) if name == "frame" else NEW
    assert model.predict(new).tolist() == then["predict"]
    assert_same(model.predict_proba(new), then["predict_proba"])
    assert_same(model.log_marginal_likelihood_value_, then["log_marginal_likelihood_value_"])
    if len(model.classes_) == 2:
        assert_same(model.latent_mean_and_variance(new), then["latent_mean_and_variance"])
    if name == "nothing_fitted":
        assert_same(model.predict_uncertainty(new, level=0.9), then["predict_uncertainty"])
    else:
        with pytest.raises(ValueError, match="without labels; fit it again before asking for an interval"):
            model.predict_uncertainty(new)


def test_it_survives_another_pickling_and_matches_columns_by_name():
    model = pickle.loads(pickle.dumps(load("frame")))
    new = pd.DataFrame(NEW, columns=["dose", "age"])[["age", "dose"]]
    assert_same(model.predict_proba(new), ANSWERS["models"]["frame"]["predict_proba"])


class Ignored(gpexp.RBF):
    def __call__(self, X, Y=None):
        return 2 * super().__call__(X, Y)


def test_a_subclass_that_the_release_took_for_its_parent_stays_so():
    class Subclassing(pickle.Unpickler):
        def find_class(self, module, name):
            return Ignored if name == "RBF" else super().find_class(module, name)

    with (FOLDER / "ep_two.pickle").open("rb") as file:
        assert_same(Subclassing(file).load().predict_proba(NEW), ANSWERS["models"]["ep_two"]["predict_proba"])


def test_fitting_it_again_mends_the_intervals():
    model = load("ep_two").fit(np.zeros((20, 2)), [0, 1] * 10)
    assert model.predict_uncertainty([[0, 0]]).lower[0, 0] == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("file", sorted(KINDS.glob("*.pickle")), ids=lambda file: file.stem)
def test_other_kinds_answer_as_they_did_even_when_pickled_again(file):
    kept, rows, then = joblib.load(file)
    new = pd.DataFrame(rows) if isinstance(rows, dict) else rows
    for each in (kept, pickle.loads(pickle.dumps(kept))):
        assert_same(getattr(each, "predict_proba", each)(new), then)


def test_an_old_sum_has_the_parameters_of_all_its_parts():
    kernel = joblib.load(KINDS / "kernel.pickle")[0]
    assert_same(np.exp(kernel.theta), [2, 3, 1, 2, 1, 1, 2, 1, 1, 1, 1])


@pytest.mark.slow
def test_a_fresh_process_finds_the_modules_that_are_gone():
    script = "import pickle, sys; [pickle.load(open(name, 'rb')) for name in sys.argv[1:]]"
    files = [KINDS / f"{name}.pickle" for name in ("drop_in", "gram", "kernel")]
    subprocess.run([sys.executable, "-W", "ignore", "-c", script, *files], check=True)
