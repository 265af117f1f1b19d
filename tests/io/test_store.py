import numpy as np
import pytest
import xarray as xr

import gpexp
from gpexp.io import netcdf


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path, names = tmp_path / "study.nc", {"kernel": "covariance function"}
    with netcdf.create(path, {"gpexp_format": 1}, names) as file:
        file.coordinate("kernel", ["rbf", "bessel2"])
    with (
        pytest.raises(ValueError, match="inhomogeneous"),
        netcdf.create(path, {"gpexp_format": 1}, names) as file,
    ):
        file.coordinate("ragged", [1, [2]])
    assert list(tmp_path.iterdir()) == [path]
    assert list(gpexp.open_results(path).kernel) == ["rbf", "bessel2"]


@pytest.mark.parametrize(
    ("attributes", "text"), [({}, "not written by gpexp"), ({"gpexp_format": 2}, "format 2.*upgrade gpexp")]
)
def test_foreign_and_future_files_are_refused(tmp_path, attributes, text):
    xr.Dataset({"x": ("n", np.ones(2))}, attrs=attributes).to_netcdf(tmp_path / "other.nc")
    with pytest.raises(ValueError, match=text):
        gpexp.open_results(tmp_path / "other.nc")


def test_missing_and_broken_files_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        gpexp.open_results(tmp_path / "absent.nc")
    (tmp_path / "text.nc").write_text("not netCDF")
    with pytest.raises(ValueError, match="not a readable netCDF file"):
        gpexp.open_results(tmp_path / "text.nc")
    with pytest.raises(netcdf.DamagedError, match="is damaged"):
        netcdf.read(tmp_path / "text.nc")
