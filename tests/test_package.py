import subprocess
import sys

import pytest

import gpexp


def test_the_library_loads_nothing_of_the_pipeline():
    script = "import sys, gpexp; gpexp.learning_curve, gpexp.log_likelihood; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "gpexp.regression.api" in loaded.split()
    assert not {"dask", "distributed", "snakemake", "matplotlib", "sklearn", "jax", "torch"} & set(
        loaded.split()
    )


def test_every_public_name_is_documented():
    assert all(getattr(gpexp, name).__doc__ for name in gpexp.__all__)
    with pytest.raises(AttributeError, match="no attribute 'nothing'"):
        _ = gpexp.nothing
