"""docs/tutorial.md, followed from top to bottom, but for installing, which test_installation.py covers."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PAGE = ROOT / "docs/tutorial.md"
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def shell(block):
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        line, shown = step.split("\n", 1)
        printed = subprocess.run(
            ["sh", "-c", f'gpexp() {{ "$0" -m gpexp "$@"; }}; {line}', sys.executable],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},  # so the two streams are in a terminal's order
        ).stdout
        printed = re.sub(r"(?m)^ *\d+%: .*\n", "", printed).replace(os.getcwd(), "/home/me/field")
        shown = re.sub(r"Done in \d+ s", "Done in ...", shown)
        assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"$ {line}\n{printed}"


def save(block):
    appends, name = re.match(r"# (at the end of )?(\S+)\n", block).groups()
    with open(name, "a" if appends else "x") as file:
        file.write(block)


def edit(block):
    config = Path("config/config.yaml")
    old, new = (line[1:] for line in block.splitlines())
    assert config.read_text().count(old) == 1
    config.write_text(config.read_text().replace(old, new))


@pytest.mark.slow
def test_each_step_prints_what_the_page_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, runner = {}, doctest.DocTestRunner(optionflags=FLAGS)

    def python(block):
        test = doctest.DocTestParser().get_doctest(block, names, PAGE.name, str(PAGE), 0)
        assert not runner.run(test, clear_globs=False).failed
        names.update(test.globs)

    steps = {"console": shell, "yaml": save, "python": save, "snakemake": save, "diff": edit, "pycon": python}
    (install, _), *blocks = re.findall(r"^```(\w*)\n(.*?)^```", PAGE.read_text("utf-8"), re.S | re.M)
    assert install == "sh"
    for language, block in blocks:
        steps[language](block)
    assert Path("probes.pdf").exists()
    assert (
        Path("paper/coverage.pdf").stat().st_mtime > Path("results/experiments/coverage.nc").stat().st_mtime
    )
