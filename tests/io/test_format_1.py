"""Files that earlier releases wrote. They are never written again, and must keep opening, whole."""

import json

import netCDF4
import numpy as np
import pytest
from support import ROOT

import gpexp
from gpexp.io.hdf5 import is_whole
from gpexp.pipeline.config import style
from gpexp.pipeline.execution.summarise import summarise
from gpexp.studies.experiment import definition

STORED = ROOT / "tests" / "data" / "format1"
STUDIES = ["learning_curves", "designs", "orthant", "classification", "ground_truth", "evidence"]
FOLDERS = [STORED, STORED.parent / "0ae7ca6"]


@pytest.mark.parametrize(
    "path", sorted(path for folder in FOLDERS for path in folder.glob("*.nc")), ids=lambda path: path.stem
)
def test_every_variable_comes_back(path):
    results = gpexp.open_results(path)
    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        assert file.gpexp_format == 1
        for key, variable in file.variables.items():
            assert (results[key].dims, results[key].long_name) == (variable.dimensions, variable.long_name)
            np.testing.assert_array_equal(results[key], variable[...])


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("kind", STUDIES)
@pytest.mark.slow
def test_a_stored_study_can_still_be_drawn_and_tabulated(folder, kind, tmp_path):
    (tmp_path / kind).mkdir()
    (study := tmp_path / kind / "old.nc").write_bytes((folder / f"{kind}.nc").read_bytes())
    (recipe := tmp_path / "style.json").write_text(style.recipe([]))
    summarise(str(study), str(recipe), *(str(tmp_path / f"old.{suffix}") for suffix in ("png", "pdf", "csv")))
    first_axis = next(iter(definition(kind).AXES))
    assert (
        str(json.loads(gpexp.open_results(study).settings)[first_axis][0])
        in (tmp_path / "old.csv").read_text()
    )


@pytest.mark.parametrize("length", [0, 30, 1000, -1])
def test_a_file_that_is_cut_short_is_known(tmp_path, length):
    (tmp_path / "cut.nc").write_bytes((STORED / "orthant.nc").read_bytes()[:length])
    assert is_whole(STORED / "orthant.nc")
    assert not is_whole(tmp_path / "cut.nc")
    with pytest.raises(ValueError, match="not a readable netCDF file"):
        gpexp.open_results(tmp_path / "cut.nc")
