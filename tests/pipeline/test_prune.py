"""What `gpexp prune` may delete, and what a run may replace. Files are made by a run's own steps."""

import os
import shutil
from argparse import Namespace
from pathlib import Path

import pytest

from gpexp.io import netcdf
from gpexp.pipeline import prune as pruning
from gpexp.pipeline.config import history, loading
from gpexp.pipeline.execution import leases, outputs, stamps
from gpexp.pipeline.planning.cells import RECIPES
from gpexp.pipeline.planning.plan import Plan

USUAL = "config/config.yaml"


def study(name, noise=1, more=""):
    return f"learning_curves: {{{name}: {{kernel: rbf, noise_variance: {noise}, n: 3, draws: 2{more}}}}}"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def ran(*files, **overrides):
    """The files that a run of that config leaves, with no numbers in them."""
    studies = loading.load([*map(Path, files)], overrides).studies
    (plan := Plan(studies)).write_recipes()
    history.note([*map(Path, files)], overrides, studies)
    cells = [Path(cell.path) for one in studies for cell in one.asked]
    for cell in cells:
        with netcdf.create(cell, {}, {}):
            pass
    with outputs.staged(plan.outputs()) as names:
        for name in names.values():
            write(name, "x\n0.5\n1.5\n")
    return {*cells, *map(Path, plan.outputs())}


def prune(*named, forget=()):
    """What it deleted, apart from its own records."""
    before = {path for path in Path("results").rglob("*") if not path.is_relative_to(RECIPES)}
    files = {"configfile": [*map(Path, named)], "forget": [*map(Path, forget)]}
    pruning.prune(Namespace(directory=Path(), delete=True, **files))
    return {path for path in before if not os.path.lexists(path)}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(leases, "take", lambda: None)  # it would last as long as this process


def test_every_config_that_has_run_keeps_its_results_until_it_is_edited():
    ran(write(USUAL, study("a")))
    second = ran(write("study.yaml", study("b", 2)))
    ran(USUAL, write("layer.yaml", study("c", 3)))
    ran(USUAL, learning_curves={"d": {"kernel": "rbf", "noise_variance": 4, "n": 3}})
    assert prune() == prune("study.yaml") == set()
    write("study.yaml", study("e", 5))
    assert prune() == second


@pytest.mark.parametrize("fate", ["deleted", "moved", "moved and replaced"])
def test_a_config_that_is_gone_keeps_its_results_until_it_is_forgotten(fate):
    made = ran(config := write("study.yaml", study("a")))
    config.unlink()
    if "moved" in fate:
        write("old/first.yml", study("a"))
    if "replaced" in fate:
        write(config, study("b", 2))
    assert prune() == set()
    with pytest.raises(ValueError, match=r"other\.yaml has not run here; these have: study\.yaml"):
        prune(forget=["other.yaml"])
    assert prune(forget=[config]) == made


def test_a_faulty_config_and_no_config_are_refused():
    Path("results").mkdir()
    with pytest.raises(ValueError, match="no config is known"):
        prune()
    made = ran(write("study.yaml", study("a")))
    write("study.yaml", study("a").replace("rbf", "rfb"))
    with pytest.raises(ValueError, match=r"rfb.*--forget study\.yaml"):
        prune()
    assert all(map(Path.exists, made))


def test_the_users_files_stay_whatever_their_names():
    made = ran(write(USUAL, study("a", [1, 2])))
    cell, replaced = sorted(path for path in made if "cells" in path.parts)
    edited, linked, read = (next(p for p in made if p.suffix == end) for end in (".png", ".pdf", ".csv"))
    for name in ("figures/figure1.png", "tables/claims.csv", "cells/learning_curves/mine.nc"):
        write(f"results/{name}", "mine")
    shutil.copy(cell, cell.with_name(f"copy of {cell.name}"))
    write(replaced, "mine")
    write(edited, "mine")
    linked.symlink_to(linked.rename("paper.pdf").absolute())
    write(USUAL, study("b", more=f", inputs: {read}"))
    assert prune() == {cell, Path("results/learning_curves/a.nc")}


def test_a_folder_without_records_keeps_its_cells_while_a_study_file_may_be_made_from_them():
    made = ran(write("study.yaml", study("a")))
    (cell,) = (path for path in made if "cells" in path.parts)
    for folder in ("configs", "written"):
        shutil.rmtree(RECIPES / folder)
    (recipe,) = RECIPES.glob("cells/*")
    recipe.write_text('{"code": "0", "settings": {}}')
    with netcdf.netCDF4.Dataset(cell, "a"):  # which drops its checksum
        pass
    ran(write(USUAL, study("b", 2, ", sizes: 2")))
    assert prune() == set()
    Path("results/learning_curves/a.nc").unlink()
    assert prune() == {cell}


def test_a_file_from_before_records_is_known_by_its_date():
    files = [str(write(f"results/figures/a.{end}", "x")) for end in ("png", "pdf", "svg")]
    log = write("results/logs/figures/a.log", "")
    stamps.record(files[0], "origin")
    for date, path in enumerate((files[1], log, files[0], stamps.path(files[0]), files[2])):
        os.utime(path, (date, date))
    assert outputs.unrecorded(files, str(log)) == files[:1]


def test_a_file_that_appears_while_a_job_runs_is_not_replaced():
    Path("results").mkdir()

    def job():
        with outputs.staged(["results/a.csv", "results/b.csv"]) as names:
            for name in (*names.values(), "results/b.csv"):
                write(name, name)

    with pytest.raises(FileExistsError, match=r"results/b\.csv is not known to be gpexp's"):
        job()
    assert [path.read_text() for path in Path("results").rglob("*.csv")] == ["results/b.csv"]
