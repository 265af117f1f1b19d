"""The sessions in two guides: `cat` writes the file that it shows, and `gpexp` must print what follows."""

import doctest
import re
import shlex

import pytest
from support import ROOT

from gpexp.cli import main

GUIDES = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("files.md", "classification.md"))
SESSIONS = re.findall(r"^```console\n(.*?)^```", GUIDES, re.S | re.M)


@pytest.mark.parametrize("session", SESSIONS, ids=lambda session: session.split()[2])
def test_a_session_prints_what_it_shows(session, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    *files, last = (step.split("\n", 1) for step in re.split(r"^\$ ", session, flags=re.M)[1:])
    for command, content in files:
        (tmp_path / command.removeprefix("cat ")).write_text(content, "utf-8")
    main(shlex.split(last[0])[1:])
    out, err = capsys.readouterr()
    assert doctest.OutputChecker().check_output(last[1], err + out, doctest.ELLIPSIS), err + out
