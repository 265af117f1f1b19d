"""Damage is found wherever it is, and whatever the file would read back as."""

import io
import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import yaml

import gpexp
from gpexp.io import checksums, netcdf
from gpexp.pipeline.config import loading
from gpexp.pipeline.execution import damage, outputs
from gpexp.pipeline.execution.compute import compute_here
from gpexp.pipeline.execution.gather import gather
from gpexp.pipeline.planning.plan import Plan


def planned(draws):
    study = f"kernel: rbf, noise_variance: 1, n: 3, draws: {draws}"
    (
        plan := Plan(loading.check(yaml.safe_load(f"designs: {{a: {{design: even, {study}}}}}")).studies)
    ).write_recipes()
    return plan, plan.study("designs", "a")


def computed(draws):
    (cell,) = planned(draws)[1].asked
    compute_here(cell.path, "1", report=print)
    return Path(cell.path)


def flipped(content, place, bit=1):
    return content[:place] + bytes([content[place] ^ bit]) + content[place + 1 :]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_flip_anywhere_is_found():
    cell, rng = computed(2), np.random.default_rng(0)
    content = cell.read_bytes()
    assert checksums.is_right(io.BytesIO(content), cell.name)
    for place in (*range(64), *rng.integers(len(content), size=400), *range(len(content))[-100:]):
        cell.write_bytes(flipped(content, place, 1 << rng.integers(8)))
        with pytest.raises(netcdf.DamagedError):
            netcdf.read(cell)


@pytest.mark.parametrize("asked", [1, 3, 6], ids=["they stand in", "one is asked for", "they are continued"])
def test_damaged_cells_are_removed_until_a_sound_one_would_be_used(asked):
    cells = {draws: computed(draws) for draws in (2, 3, 4, 5)}
    first, second, sound = {1: (2, 3, 4), 3: (3, 4, 5), 6: (5, 4, 3)}[asked]
    cells[first].write_bytes(flipped(cells[first].read_bytes(), 5000))
    shutil.copy(cells[sound], cells[second])  # whole, but another cell
    plan, study = planned(asked)
    assert damage.discard(plan) == [cells[first], cells[second]]
    assert study.asked[0].on_disk().repeats == sound


@pytest.mark.parametrize("fault", ["flip", "half", "last byte", "edit", "another file"])
def test_a_damaged_study_file_is_refused_and_removed_but_an_edited_one_is_the_users(fault):
    computed(2)
    plan, study = planned(2)
    gather(str(study.recipe_path), study.path)
    outputs.adopt(path := Path(study.path))
    content = path.read_bytes()
    faults = {"flip": flipped(content, len(content) // 2), "half": content[: len(content) // 2]}
    path.write_bytes((faults | {"last byte": content[:-1], "another file": b"CDF"}).get(fault, content))
    if fault == "edit":
        with netCDF4.Dataset(path, "a") as file:
            file.note = "mine"
        assert gpexp.open_results(path).note == "mine"
    elif fault == "flip":
        with pytest.raises(ValueError, match="is damaged"):
            gpexp.open_results(path)
    assert damage.discard(plan) == [path] * (fault not in ("edit", "another file"))
