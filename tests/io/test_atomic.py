"""Writing over what is there changes its contents and nothing else."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import xarray as xr

import gpexp
from gpexp.io.atomic import replacing
from gpexp.io.results import save_results


def write(path, text="new"):
    with replacing(path) as temporary:
        temporary.write_text(text)
        return stat.S_IMODE(temporary.stat().st_mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o755])
def test_the_mode_stays_and_is_never_wider_on_the_way(tmp_path, mode):
    (path := tmp_path / "model").write_text("old")
    path.chmod(mode)
    os.utime(path, (0, 0))
    assert not write(path) & ~mode
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)
    assert path.stat().st_mtime > 0


def test_a_new_file_gets_the_usual_mode(tmp_path):
    write(tmp_path / "ours")
    (tmp_path / "usual").touch()
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_the_owner_stays_or_a_protected_file_is_refused(tmp_path):
    (path := tmp_path / "model").write_text("old")
    path.chmod(0o444)
    if os.geteuid() == 0:  # who may write to any file
        os.chown(path, 1234, 5678)
        write(path)
        assert (path.stat().st_uid, path.stat().st_gid, path.read_text()) == (1234, 5678, "new")
    else:
        with pytest.raises(PermissionError, match="write-protected"):
            write(path)
        assert path.read_text() == "old"


@pytest.mark.parametrize("is_dangling", [False, True])
def test_a_link_is_followed(tmp_path, is_dangling):
    (tmp_path / "far").mkdir()
    if not is_dangling:
        (tmp_path / "far" / "real").write_text("old")
    (link := tmp_path / "link").symlink_to("far/real")
    write(link)
    assert link.is_symlink()
    assert [path.read_text() for path in (tmp_path / "far").iterdir()] == ["new"]


def test_a_fifo_gets_even_a_format_that_needs_to_seek(tmp_path):
    os.mkfifo(fifo := tmp_path / "curve.nc")
    curve = gpexp.learning_curve(gpexp.RBF(), 3, noise_variance=0.1, draws=2)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(fifo.read_bytes)
        save_results(curve, fifo)
    (tmp_path / "copy.nc").write_bytes(received.result())
    assert fifo.is_fifo()
    xr.testing.assert_equal(gpexp.open_results(tmp_path / "copy.nc"), curve)


def test_standard_output_that_is_appended_to_a_file_loses_nothing(tmp_path):
    (log := tmp_path / "log").write_text("old\n")
    script = (
        "from pathlib import Path; from gpexp.io.atomic import replacing; print('first')\n"
        "with replacing(Path('/dev/stdout')) as file: file.write_text('second')"
    )
    with log.open("a") as file:
        subprocess.run([sys.executable, "-c", script], stdout=file, check=True)
    assert log.read_text() == "old\nfirst\nsecond"
