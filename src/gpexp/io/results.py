"""Saving and opening stored results."""

from __future__ import annotations

import numbers
import os
from pathlib import Path

import xarray as xr

from gpexp.io import checksums
from gpexp.io.netcdf import writing
from gpexp.schema import FORMAT


def open_results(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a study file, or the output of `gpexp curve`, into memory.

    Parameters
    ----------
    path : str or path
        A netCDF file that gpexp wrote, such as ``results/learning_curves/figure1.nc``. Files of
        earlier releases open too.

    Returns
    -------
    xarray.Dataset
        A study has a dimension for each axis of its grid, and one for its draws, trials or folds.
        Each variable is described by its ``long_name``. The attributes give the study's settings,
        as JSON, and the versions that computed it. The file is closed again.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ValueError
        If it is damaged, was not written by gpexp, or has the format of a later release.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import gpexp
    >>> curve = gpexp.learning_curve(gpexp.RBF(), 5, noise_variance=0.1, draws=3)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "curve.nc")
    ...     curve.to_netcdf(path)
    ...     results = gpexp.open_results(path)
    >>> dict(results.generalization_error.sizes)
    {'draw': 3, 'n': 5}
    >>> results.generalization_error.long_name
    'Bayes generalization error'
    """
    if not Path(path).expanduser().is_file():
        raise FileNotFoundError(f"there is no file {path}")
    if checksums.is_wrong(Path(path).expanduser()):
        raise ValueError(f"{path} is damaged: its checksum is wrong")
    try:
        results = xr.load_dataset(Path(path), engine="netcdf4", decode_timedelta=False)
    except (OSError, RuntimeError) as error:
        raise ValueError(f"{path} is not a readable netCDF file: {error}") from None
    version = results.attrs.get("gpexp_format")
    if not isinstance(version, numbers.Integral):
        raise ValueError(f"{path} was not written by gpexp: it has no gpexp_format attribute")
    if not 1 <= int(version) <= FORMAT:
        raise ValueError(f"{path} has format {version}, and this gpexp reads up to {FORMAT}; upgrade gpexp")
    return results


def save_results(results: xr.Dataset, path: Path) -> None:
    numeric = [name for name, values in results.items() if values.ndim and values.dtype.kind in "if"]
    with writing(path) as temporary:
        results.to_netcdf(temporary, engine="netcdf4", encoding={name: {"zlib": True} for name in numeric})
