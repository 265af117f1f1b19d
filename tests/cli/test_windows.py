import subprocess
import sys

import pytest

from gpexp.cli import main


@pytest.mark.parametrize("name", ["init", "run", "report", "prune"])
def test_the_pipelines_commands_say_in_one_line_that_they_need_another_system(
    name, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        assert main([name]) == 2
    assert (
        capsys.readouterr().err == "gpexp: the pipeline needs Linux or macOS; on Windows, run it under WSL\n"
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_library_does_not_load_the_pipeline():
    """Which alone uses what Windows lacks: fcntl, fork and Unix sockets."""
    code = (
        "import sys, gpexp, gpexp.cli; [getattr(gpexp, name) for name in gpexp.__all__];"
        "print([name for name in sys.modules if name.startswith('gpexp.pipeline')])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
