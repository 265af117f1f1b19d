"""The two recipes of docs/architecture.md, followed to the letter in a copy of the source."""

import os
import re

import numpy as np
import pandas as pd
import pytest
from support import ROOT, command, copy_of_the_source, run, write_config

import gpexp

pytestmark = pytest.mark.slow

CONFIG = """
darts: {first: {throws: [100, 10000], trials: 20}}
orthant: {new: {problem: equicorrelated, dimension: 5, estimator: independent, samples: 1, trials: 2}}
"""


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    tree = copy_of_the_source(tmp_path_factory.mktemp("tree"))
    page = (ROOT / "docs" / "architecture.md").read_text()
    for path, code in re.findall(r"^```py\n# (\S+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        (tree / path).parent.mkdir(exist_ok=True)
        (tree / path).with_name("__init__.py").touch()
        (tree / path).write_text(code)
    methods = tree / "src/gpexp/orthant/methods.py"
    methods.write_text(methods.read_text().replace("METHODS = (", 'METHODS = ("independent", '))
    return os.environ | {"PYTHONPATH": str(tree / "src")}


@pytest.fixture(scope="module")
def results(env, tmp_path_factory):
    work = write_config(tmp_path_factory.mktemp("work"), CONFIG)
    run(work, "--cores", 1, env=env)
    return work / "results"


def test_an_estimator_is_one_module_and_one_line(results):
    study = gpexp.open_results(results / "orthant/new.nc")
    np.testing.assert_allclose(study.log_probability, 5 * np.log(0.5))
    assert pd.read_csv(results / "tables/orthant_new.csv").rmse.item() == pytest.approx(np.log(32 / 6), 1e-5)
    assert (results / "figures/orthant_new.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_has_the_new_estimator_too(env):
    assert (
        "independent" in command("orthant", "--help", env=env)[1].partition("--method {")[2].partition("}")[0]
    )


def test_a_kind_of_study_is_one_folder(results):
    study = gpexp.open_results(results / "darts/first.nc")
    assert dict(study.pi.sizes) == {"throws": 2, "seed": 1, "trial": 20}
    assert study.variance.dims == ("throws",)
    assert 0.6 < ((study.pi - np.pi) / np.sqrt(study.variance)).std() < 1.4
    assert list(pd.read_csv(results / "tables/darts_first.csv").throws) == [100, 10000]
    assert (results / "figures/darts_first.png").read_bytes().startswith(b"\x89PNG")
