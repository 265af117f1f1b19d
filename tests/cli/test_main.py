import subprocess
import sys
import warnings

import pytest

import gpexp
from gpexp.cli import main
from gpexp.cli.messages import saying_warnings


def test_help_loads_nothing_that_computes():
    code = "import sys; from gpexp import cli; cli._parser().format_help(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"numpy", "bs4", "clevercsv", "yaml"} & set(loaded.stdout.split())


@pytest.mark.parametrize("command", ["curve", "orthant", "classify"])
def test_each_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert "--row-names" in capsys.readouterr().out


@pytest.mark.parametrize("flag", ["--header=top", "--row-names=cov=1", "--separator=ab"])
def test_a_bad_flag_says_what_it_takes(flag, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["orthant", "cov.csv", flag])
    assert ": give " in capsys.readouterr().err


def test_a_warning_is_one_plain_line(capsys):
    with saying_warnings():
        for text in ["two\n  lines"] * 2 + list("abcdef"):
            warnings.warn(text, gpexp.AccuracyWarning, stacklevel=1)
    said = ["two lines", *"abcd", "and 2 more"]
    assert capsys.readouterr().err == "".join(f"gpexp: warning: {text}\n" for text in said)
