import math
import subprocess
import sys

import pytest

from gpexp.orthant.methods import METHODS
from gpexp.orthant.problems import PROBLEMS
from gpexp.studies.classification.rivals import RIVALS
from gpexp.studies.common.datasets import DATASETS
from gpexp.studies.common.names import names_in
from gpexp.studies.designs.tasks import DESIGNS
from gpexp.studies.experiment import definition
from gpexp.studies.orthant.roles import NOT_ORTHANTS


def test_the_schemas_names_are_those_of_the_codes_tables():
    assert definition("orthant").AXES["problem"]["enum"] == list(PROBLEMS)
    assert definition("orthant").AXES["estimator"]["enum"] == list(METHODS)
    assert definition("designs").AXES["design"]["enum"] == list(DESIGNS)
    assert set(definition("classification").AXES["classifier"]["enum"]) > set(RIVALS)
    assert names_in("gpexp.studies.common.datasets", "DATASETS") == list(DATASETS)


def test_the_problems_that_are_no_orthants_are_listed():
    assert set(NOT_ORTHANTS) == {
        name for name, problem in PROBLEMS.items() if problem.limits != (0, math.inf)
    }


def test_a_table_whose_keys_cannot_be_read_is_refused(tmp_path, monkeypatch):
    (tmp_path / "some_tables.py").write_text("A = {'a': 1}\nB = {'b': 2, **A}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert names_in("some_tables", "A") == ["a"]
    with pytest.raises(LookupError, match="each of its keys written out"):
        names_in("some_tables", "B")


def test_the_definitions_load_nothing_heavy():
    """Every run imports all of them."""
    script = "import sys, gpexp.pipeline.run; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "gpexp.studies.orthant.definition" in loaded.split()
    assert not {"scipy", "pandas", "xarray", "matplotlib", "sklearn", "numba", "dask"} & set(loaded.split())
