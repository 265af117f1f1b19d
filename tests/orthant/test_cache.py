import os
import subprocess
import sys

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
