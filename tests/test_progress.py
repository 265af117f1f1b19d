import contextlib
import os
import pty
import re
import sys
import termios

import numpy as np
import pytest
import xarray as xr

import gpexp
from gpexp import progress
from gpexp.cli import main

X = np.linspace(0, 3, 12)
COV = 0.5 + 0.5 * np.eye(6)
CALLS = {
    "training sets": lambda **how: gpexp.learning_curve(gpexp.RBF(), 5, noise_variance=1, draws=3, **how),
    "trying n = ": lambda **how: gpexp.sample_size(gpexp.RBF(), 0.3, noise_variance=0.1, **how),
    "fitting": lambda **how: gpexp.sample_size_from_pilot(
        X, np.sin(X) + np.cos(9 * X), 0.5, kernels="rbf", **how
    ),
    "4,096 samples": lambda **how: gpexp.box_probability(COV, -1, 1, rtol=1e-4, seed=0, **how),
    "5,000 samples": lambda **how: gpexp.orthant_probability(
        COV, method="integ", samples=5000, seed=0, **how
    ),
}


@pytest.mark.parametrize("label", CALLS)
def test_a_long_call_shows_a_bar_only_if_asked_and_gives_the_same_answer(label, capsys):
    quiet = CALLS[label]()
    assert capsys.readouterr() == ("", "")
    shown = CALLS[label](progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert re.search(rf"{label}[^\r]*%\|[^\r]* left", err)
    assert shown.identical(quiet) if isinstance(quiet, xr.Dataset) else shown == quiet


def test_an_error_erases_the_bar_and_leaves_later_calls_quiet(capsys):
    with pytest.raises(ZeroDivisionError), progress.showing(True):
        [1 / number for number in progress.steps("dividing", [1, 0])]
    assert re.search(r"dividing.*\r +\r\Z", capsys.readouterr().err)
    assert list(progress.steps("quiet", [1, 2])) == [1, 2]
    assert not capsys.readouterr().err


def test_progress_must_be_a_flag():
    with pytest.raises(TypeError, match="progress must be True or False"):
        CALLS["training sets"](progress="bar")


def test_a_command_shows_it_only_on_a_terminal(tmp_path, monkeypatch, capsys):
    np.savetxt(tmp_path / "cov.csv", COV, delimiter=",")
    arguments = ["orthant", str(tmp_path / "cov.csv"), "--method", "monte_carlo", "--samples", "20000"]
    assert main(arguments) == 0
    assert "%|" not in capsys.readouterr().err
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    with open(theirs, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        assert main(arguments) == 0
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal ends
        while part := os.read(ours, 4096):
            shown += part
    os.close(ours)
    assert b"20,000 samples   0%|" in shown
