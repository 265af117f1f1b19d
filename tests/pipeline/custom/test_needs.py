"""Files and modules that only a cell asks for: their value is used and followed, or there is an error."""

import os
from pathlib import Path

import pytest
from joblib.externals.loky import get_reusable_executor

CODE = """
import glob, importlib, os, pathlib, sys
import numpy as np

def read(name):
    return float(open(name).read())

def attempt(function, *arguments):
    try:
        return function(*arguments)
    except Exception:
        return -1

def f(cov, *rest):
    n = len(cov)
    name = f"data/tuned_{n}.txt"
    return %s
"""
WAYS = [
    "read(name) if os.path.exists(name) else -1",
    "read(name) if os.access(name, os.R_OK) else -1",
    "read(p) if (p := pathlib.Path(__file__).parent / name).is_file() else -1",
    "attempt(read, name)",
    "float(attempt(np.loadtxt, name))",
    "sum(map(read, glob.glob(f'data/*_{n}.*'))) or -1",
    "sum(map(read, pathlib.Path().rglob(f'tuned_{n}.txt'))) or -1",
    "sum(map(read, pathlib.Path(__file__).parent.glob(f'data/tuned_{n}*'))) or -1",
    "read(name) if n > 9 and os.path.isdir('data') and name[5:] in os.listdir('data') else -1",
    "n > 9 and sum(read(f'{top}/{x}') for top, _, names in os.walk('data') for x in names) or -1",
    "sys.modules['concurrent.futures'].ThreadPoolExecutor().submit(attempt, read, name).result()",
    "read(name) if os.path.lexists(name) else -1",
    "float([(pipe := os.popen(f'cat {name} 2>/dev/null')).read(), pipe.close()][0] or -1)",
]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.slow
def test_a_file_that_was_not_sent_is_an_error_and_then_followed(project, way):
    project.write({"m.py": CODE % way, "data/tuned_12.txt": "-2"})
    for _ in range(1 + ("isdir" in way)):  # first the folder, and then what is in it
        with pytest.raises(ValueError, match=r"dimension 12.*looks for data.*not sent"):
            project.value()
    assert not project.cells()
    assert project.value() == -2
    project.write({"data/tuned_12.txt": "-3"})
    assert project.value() == -3


@pytest.mark.parametrize("way", [WAYS[0], WAYS[3], WAYS[5]])
@pytest.mark.slow
def test_a_file_that_appears_later_is_used_and_looking_in_vain_recomputes_nothing(project, way):
    project.write({"m.py": CODE % way, "data/other.csv": "0"})
    assert project.value() == project.value() == -1
    assert len(project.cells()) == 1
    project.write({"data/tuned_12.txt": "-2"})
    assert project.value() == -2
    Path("data/tuned_12.txt").unlink()
    assert (project.value(), len(project.cells())) == (-1, 2)


def test_a_file_that_the_trial_only_looked_for_is_sent(project):
    project.write({"m.py": CODE % "-1 - os.path.exists('flag') - os.path.isdir('empty')", "flag": ""})
    os.mkdir("empty")
    assert project.value() == -3


def test_a_file_outside_is_read_in_place_and_followed(project, tmp_path):
    project.write({"m.py": CODE % f"attempt(read, '{tmp_path}/.store/' + name)"})
    for count, value in enumerate((-1, -2, -3), start=1):
        if value < -1:
            project.write({tmp_path / ".store/data/tuned_12.txt": str(value)})
        assert project.value() == project.value() == value
        assert len(project.cells()) == count


def test_a_file_outside_that_changes_during_a_cell_is_an_error(project, tmp_path):
    """By another process, after the first of the cell's tasks."""
    edit = "os.spawnlp(os.P_WAIT, 'sh', 'sh', '-c', 'echo -30 > $0', name)"
    way = f"-1 if n < 9 else [read(name := '{tmp_path}/v'), {edit}][0]"
    project.write({"m.py": CODE % way, tmp_path / "v": "-2"})
    with pytest.raises(ValueError, match="changed while it was in use"):
        project.value()
    assert not project.cells()


def test_a_module_that_is_imported_by_a_computed_name(project):
    way = "attempt(lambda: importlib.import_module(f'tuned_{n}').VALUE)"
    project.write({"m.py": CODE % way, "tuned_12.py": "VALUE = -2"})
    with pytest.raises(ValueError, match="imports tuned_12"):
        project.value()
    assert project.value() == -2
    project.write({"tuned_12.py": "VALUE = -3"})
    assert project.value() == -3


def test_files_that_another_process_opens_are_known_by_the_source(project):
    script = (
        "import os, sys\nname = os.path.join('data', f'tuned_{sys.argv[1]}.txt')\n"
        "print(open(name).read() if os.path.exists(name) else -1)"
    )
    way = "float(__import__('subprocess').check_output([sys.executable, '-SI', 'child.py', str(n)]))"
    project.write({"m.py": CODE % way, "child.py": script})
    for value in (-2, -3):
        project.write({"data/tuned_12.txt": str(value)})
        assert project.value() == value


def test_what_the_code_writes_is_kept_and_is_not_taken_for_data(project):
    code = """
import os
import numpy as np

def f(cov, lower, upper, samples, rng):
    if not os.path.exists("out"):
        os.makedirs("out")
    if not os.path.exists("out/calls.csv"):
        open("out/calls.csv", "w").close()
    with open("out/calls.csv", "a") as log:
        print(draw := rng.random(), file=log)
    if not os.path.exists("cache.npy"):
        np.save("cache.npy", -2.0)
    return np.load("cache.npy"), draw
"""
    project.write({"m.py": code})
    study = project.estimates(trials=3)
    assert (project.estimates(trials=3).log_probability == -2).all()
    assert len(project.cells()) == 1
    kept = sorted(Path("results/custom/orthant").glob("*/from_*/out/calls.csv"))
    assert [{*map(float, file.read_text().split())} for file in kept] == [
        {x} for x in study.standard_error.values
    ]


@pytest.mark.slow
def test_a_pool_that_outlives_an_edit_does_not_go_on_with_the_old_code(project):
    way = "-1 if n < 9 else __import__('joblib').Parallel(2)([(__import__('helper').value, (), {})])[0]"
    project.write({"m.py": CODE % way})
    try:
        for value in (-2, -3):
            project.write({"helper.py": f"def value():\n    return {value}"})
            assert project.value() == value
    finally:
        get_reusable_executor().shutdown()
