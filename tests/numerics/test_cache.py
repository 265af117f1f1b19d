import importlib
import os
import resource
import subprocess
import sys

import numba
import numpy as np
import pytest

CALLER = """
from callee import value
from gpexp.numerics.jit import compiled

@compiled
def answer():
    return value()

print(answer(), sum(answer.stats.cache_hits.values()))
"""


@pytest.mark.slow
def test_an_upgraded_install_that_cannot_be_written_to_never_runs_the_old_code(tmp_path):
    """Files stand where the cache's folders would be made, which stops root too."""
    (install := tmp_path / "install").mkdir()
    (install / "__pycache__").touch()
    (install / "caller.py").write_text(CALLER)
    places = {"NUMBA_CACHE_DIR": install / "__pycache__", "XDG_CACHE_HOME": tmp_path, "HOME": tmp_path}

    def answer_and_hits(value):
        (install / "callee.py").write_text(f"import numba\nvalue = numba.njit(lambda: {value})\n")
        command = [sys.executable, install / "caller.py"]
        return subprocess.check_output(command, env=os.environ | places, text=True).split()

    assert [answer_and_hits(value) for value in (1, 2, 2)] == [["1", "0"], ["2", "0"], ["2", "1"]]


@pytest.fixture
def hits(tmp_path, monkeypatch):
    """Whether a function, defined anew as in another process, comes from the cache."""
    (tmp_path / "doubling.py").write_text(
        "from gpexp.numerics.jit import compiled\n@compiled\ndef twice(x):\n    return 2 * x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def call(x=21):
        sys.modules.pop("doubling", None)
        twice = importlib.import_module("doubling").twice
        assert twice(x) == 2 * x
        return sum(twice.stats.cache_hits.values())

    return call


def test_a_cache_that_is_cut_or_has_a_wrong_byte_is_compiled_again_and_mended(tmp_path, hits):
    assert [hits(), hits(), hits(0.25), hits(0.25)] == [0, 1, 0, 1]
    rng = np.random.default_rng(0)
    for damage in (
        lambda at, data: data[:at],
        lambda at, data: data[:at] + bytes([~data[at] & 255]) + data[at + 1 :],
    ):
        for file in (tmp_path / "cache").rglob("*.nb*"):
            file.write_bytes(damage(rng.integers(file.stat().st_size), file.read_bytes()))
        assert [hits(), hits()] == [0, 1]


def test_a_full_disk_only_means_that_nothing_is_kept(tmp_path, hits):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        found = [hits(), hits()]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert found == [0, 0]
    assert not [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
