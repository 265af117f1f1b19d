"""Classifiers pickled by release 0.1.0 give the answers that they gave there."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from support import ROOT

FOLDER = ROOT / "tests" / "data" / "classifiers"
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
    assert_same(model.predict_uncertainty(new, level=0.9), then["predict_uncertainty"])
