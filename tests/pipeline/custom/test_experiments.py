"""Any function over a grid: what it gets, what it may return, and what an edit recomputes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import gpexp
from gpexp.pipeline.execution import gather
from gpexp.pipeline.planning.plan import Plan
from gpexp.pipeline.planning.resources import demands, seconds

HEAD = "import numpy as np\nimport pandas as pd\nimport xarray as xr\n"
DRAW = "def f(a, rng): return {'u': rng.random()}"


def config(keys):
    return f"experiments: {{e: {{function: m.py:f, {keys}}}}}"


@pytest.fixture
def run(project):
    def run(code, keys="grid: {a: [1, 2]}, repeats: 2"):
        project.write({"m.py": HEAD + code})
        return project.run(config(keys))

    return run


def test_streams_are_independent_and_stay_when_the_grid_grows(run, project):
    few = run(DRAW, "grid: {a: [2, 5]}, repeats: 3")
    assert few.u.dims == ("a", "seed", "repeat")
    before = {*Path("results/cells/experiments").iterdir()}
    assert run(DRAW, "grid: {a: [5, 0.5, 2]}, repeats: 3").u.sel(a=[2, 5]).equals(few.u)
    assert len({*Path("results/cells/experiments").iterdir()} - before) == 1
    many = run(DRAW, "grid: {a: [2, 5], seed: [0, 1]}, repeats: 400").u
    assert many.sel(seed=[0], repeat=[0, 1, 2]).equals(few.u)
    assert len(np.unique(many)) == many.size
    assert abs(np.corrcoef(many.values.reshape(4, -1)) - np.eye(4)).max() < 4 / 400**0.5
    assert run(DRAW, "grid: {a: 2}, repeats: 2").u.equals(few.u.sel(a=[2], repeat=[0, 1]))


def test_more_repeats_call_it_only_for_the_new_ones(run, tmp_path):
    code = f"def f(repeat):\n  print(repeat, file=open('{tmp_path}/calls.txt', 'a'))\n  return repeat"
    run(code, "repeats: 2")
    assert run(code, "repeats: 4").value.values.tolist() == [[0, 1, 2, 3]]
    assert sorted((tmp_path / "calls.txt").read_text().split()) == ["0", "1", "2", "3"]


def test_numpys_global_state_is_that_of_the_repeat(run):
    first = run(code := "def f(a): return np.random.rand()")
    for cell in Path("results/cells").rglob("*.nc"):
        cell.unlink()
    assert run(code).value.equals(first.value)
    assert len(np.unique(first.value)) == 4


@pytest.mark.parametrize(
    ("written", "given", "labels"),
    [
        ("[1e3, 8, 0.5, 8.0, -.inf]", [-np.inf, 0.5, 8, 1000], [-np.inf, 0.5, 8, 1000]),
        ("['8', 007, 'a/b $x_,=é', A, a, '']", ["8", "007", "a/b $x_,=é", "A", "a", ""], None),
        ("[yes, false]", [True, False], None),
        ("[null, 3, 'no']", [None, 3, "no"], ["null", "3", "no"]),
        (
            "[[1, 2.5], [], {label: big, w: 3}]",
            [[1, 2.5], [], {"label": "big", "w": 3}],
            ["[1, 2.5]", "[]", "big"],
        ),
        ("x" * 300, ["x" * 300], None),
    ],
    ids=["numbers", "text", "booleans", "null", "lists", "long"],
)
def test_any_value_may_stand_on_an_axis(run, project, written, given, labels):
    code = "def f(function):\n  found = repr(function)\n  isinstance(function, list) and function.append(0)\n"
    study = run(code + "  return {'got': found, 'y': 1}", f"grid: {{function: {written}}}, repeats: 11")
    assert study.function.values.tolist() == (labels or given)
    assert study.got.isel(seed=0, repeat=1).values.tolist() == [*map(repr, given)]
    assert len(project.summary()[1]) == len(given)


@pytest.mark.parametrize("is_large", [False, True])
def test_coordinates_and_names_that_differ_are_joined(run, project, monkeypatch, is_large):
    monkeypatch.setattr(gather, "_MOST_HELD", 0 if is_large else 10**8)
    code = """
def f(a, repeat):
    x = [3, 1] if a == 1 else [2, 3, 4][: repeat + 2]
    found = xr.Dataset({"y": ("x", [10 * v for v in x], {"units": "m"}), "a": a}, {"x": x})
    return found.assign(ok=repeat == 0, **({"only": 7, "why": "two"} if a == 2 and repeat else {}))
"""
    study = run(code).squeeze("seed")
    nan = np.nan
    expected = [[[10, nan, 30, nan]] * 2, [[nan, 20, 30, nan], [nan, 20, 30, 40]]]
    np.testing.assert_array_equal(study.y, expected)
    np.testing.assert_array_equal(study.only, [[nan, nan], [nan, 7]])
    assert study.why.values.tolist() == [["", ""], ["", "two"]]
    assert (study.x.values.tolist(), study.y.units, study.ok.dtype) == ([1, 2, 3, 4], "m", bool)
    figure, table = project.summary()
    assert figure.axes[0].get_ylabel() == "y (m)"
    assert table.query("a == 2 and x == 4")[["y_mean", "y_missing"]].values.tolist() == [[40, 1]]
    assert table.ok_mean.tolist() == [0.5] * 8


@pytest.mark.parametrize(
    ("returned", "name", "values"),
    [
        ("np.float32(a)", "value", [1, 2]),
        ("{'v': np.arange(a)}", "v", [[0, np.nan], [0, 1]]),
        ("{'v': np.nan if a == 1 else ('k', [1, 2])}", "v", [[np.nan, np.nan], [1, 2]]),
        ("{'v': None if a == 1 else np.inf, 'w': []}", "v", [np.nan, np.inf]),
        ("pd.Series({'95% low': a})", "95% low", [1, 2]),
        (
            "pd.DataFrame({'v': [a, 5]}, pd.Index(['p', 'qr'[a - 1]], name='k'))",
            "v",
            [[1, 5, np.nan], [2, np.nan, 5]],
        ),
        (
            "xr.DataArray([[a, 0]], dims=('p', 'q'), name='v').transpose(*'pq'[:: 3 - 2 * a])",
            "v",
            [[1, 0], [2, 0]],
        ),
        ("__import__('gpexp').Estimate(-a, 0.1)", "log_probability", [-1, -2]),
        ("{'v': np.ma.masked_equal([a, 2], 1)}", "v", [[np.nan, 2], [2, 2]]),
        ("{'v': pd.Series(a, [a])}", "v", [[1, np.nan], [np.nan, 2]]),
        ("{'v': ('k', [a], {'units': 'm'})}", "v", [1, 2]),
        ("{'v': 'text'}", "v", ["text", "text"]),
    ],
)
def test_what_it_may_return(run, project, returned, name, values):
    np.testing.assert_array_equal(
        run(f"def f(a): return {returned}", "grid: {a: [1, 2]}")[name].squeeze(), values
    )
    assert len(project.summary()[1]) >= 2


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("None", "a 1, seed 0, repeat .*: it must return a dict"),
        ("1, 2", "must return a dict"),
        ("{'v': 1j}", "1j as v, which must be real numbers or text"),
        ("{'v': {'w': 1}}", "as v, which must be"),
        ("{'a/b': 1}", "the name 'a/b'"),
        ("{'seed': 5}", "it returned seed, which is the name of an axis"),
        ("{'v': ('repeat', [1, 2])}", "it returned repeat, which is the name of an axis"),
        ("{'v': ('k', [1]), 'w': ('k', [1, 2])}", "2 values of w along k, not 1"),
        ("{'v': ('k', [1]), 'k': 3}", "k is returned both as a dimension and as a variable"),
        ("{'v': 'text' if a == 1 else 2}", "experiments.e: v is text in some calls"),
        ("{'x': ('x', np.random.rand(60)), 'v': ('x', np.ones(60))}", "return it as a variable"),
    ],
)
def test_what_it_may_not(run, returned, message):
    with pytest.raises(ValueError, match=message):
        run(f"def f(a): return {returned}", "grid: {a: [1, 2]}, repeats: 25")


def test_an_exception_names_the_cell_and_the_line_and_other_cells_are_kept(run):
    with pytest.raises(ValueError, match=r"^a 2, seed 0, repeat 1: m\.py, line 5, in f: ZeroDivisionError"):
        run("def f(a, repeat):\n  return 1 / (a + repeat - 3)")
    assert [path.name.split(",")[0] for path in Path("results/cells/experiments").iterdir()] == ["a=1"]


EXTRAS = """
def f(a, b=0): pass
def seeded(a, seed): pass
def small(a): return a < 2
def raising(a): assert a != 2, "not two"
def vague(): return "long"
"""


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("grid: {aa: 1}", "m.py:f: f has no parameter aa; did you mean 'a'"),
        ("grid: {b: 1}", "missing a required argument: 'a'"),
        ("grid: {a: 1, repeat: 2}", "gpexp sets repeat itself"),
        ("grid: {a: 1}, arguments: {rng: 2}", "gpexp sets rng itself"),
        ("grid: {a: 1}, arguments: {a: 2}", "a is given twice"),
        ("grid: {a: 1, seed: 2}, seed: 3", "seed is given twice"),
        ("grid: {a: 1, seed: x}", "seed must be a whole number"),
        ("grid: {a b: 1}", "the name of a parameter"),
        ("grid: {a: []}", "not empty"),
        ("grid: {a: [1, .nan]}", "any value but NaN"),
        ("grid: {a: [1, '1']}", "two values of a are both called 1"),
        ("grid: {a: [1, 2]}, check: m.py:small", "check at a 2: it returned False"),
        (
            "grid: {a: [1, 2]}, check: m.py:raising",
            "check at a 2: m.py, line 5, in raising: AssertionError: not two",
        ),
        ("grid: {a: 1}, cost: m.py:vague", "cost: it must return a repeat's seconds"),
        ("grid: {a: 1}, plot: m.py:vague", "it may take only the study's dataset"),
        ("grid: {a: 1}, table: m.py:absent", "m.py has no 'absent'"),
        ("grid: {a: 1}, repeats: 2, function: m.py:seeded", "the same seed in every repeat"),
    ],
)
def test_a_fault_is_one_line_before_the_run(project, keys, message):
    project.write({"m.py": EXTRAS})
    with pytest.raises(ValueError, match=message) as caught:
        project.load(f"experiments: {{e: {{{keys}}}}}" if "function" in keys else config(keys))
    assert "\n" not in str(caught.value)


def test_its_own_extras_recompute_nothing(run, project):
    extras = """
import matplotlib.pyplot as plt
def cost(a): return {"seconds": 100 * a, "megabytes": 9000}
def plot(results): results.u.mean("repeat").squeeze().plot(); plt.title("mine")
def table(results): return results.u.max(["seed", "repeat"])
"""
    project.write({"extras.py": extras})
    plain = run(DRAW)
    (before,) = project.load(config("grid: {a: [1, 2]}, repeats: 2"))
    keys = "grid: {a: [1, 2]}, repeats: 2, cost: extras.py:cost, plot: extras.py:plot, table: extras.py:table"
    run(DRAW, keys)
    (study,) = project.load(config(keys))
    assert [cell.path for cell in study.cells] == [cell.path for cell in before.cells]
    assert [seconds(Path(cell.path)) for cell in study.cells] == pytest.approx([200, 400])
    assert demands(Path(study.cells[0].path)).mem_mb > 9000
    figure, table = project.summary()
    assert figure.axes[0].get_title() == "mine"
    pd.testing.assert_frame_equal(table, pd.DataFrame({"a": [1, 2], "u": plain.u.max(["seed", "repeat"])}))

    project.write({"extras.py": extras.replace("mine", "ours")})
    wildcards = xr.Dataset(attrs={"kind": "experiments", "study": "e"})
    old, new = Plan([study]), Plan(project.load(config(keys)))
    assert old.study_origin(wildcards) == new.study_origin(wildcards)
    assert old.summary_origin(wildcards) != new.summary_origin(wildcards)


@pytest.mark.parametrize(
    ("body", "is_kept"), [("a", True), ("cost(a)", False), ("globals()['cost'](a)", False)]
)
def test_nor_does_one_in_the_same_file_unless_the_function_may_call_it(run, project, body, is_kept):
    keys, code = "grid: {a: 2}, cost: m.py:cost", f"def f(a): return {body}\ndef cost(a): return "
    run(code + "a", keys)
    before = project.study.cells[0].path
    assert run(code + "3 * a", keys).value.item() == (2 if is_kept else 6)
    assert (project.study.cells[0].path == before) == is_kept
    run("def f(a): return a", "grid: {a: 2}")
    assert (project.study.cells[0].path == before) == is_kept


def test_what_is_computed_once_has_only_the_axes_that_it_takes(run):
    code = "def f(a, b, c): return a * b * c\ndef exact(b, c): return {'exact': b + c}"
    study = run(code, "grid: {a: [1, 2], b: [3, 4]}, arguments: {c: 10}, once: m.py:exact")
    assert (study.exact.dims, study.exact.values.tolist()) == (("b",), [13, 14])


def test_a_study_of_nothing_but_a_constant_has_a_table(run, project):
    run("def f(a): return {}\ndef g(): return {'c': 3}", "grid: {a: [1, 2]}, once: m.py:g")
    assert project.summary()[1].values.tolist() == [[1, 3], [2, 3]]


def test_data_that_the_source_or_the_grid_names_is_followed(run, project):
    project.write({"data/scale.txt": "2", "x.txt": "1", "y.txt": "5"})
    code, keys = "def f(a): return np.loadtxt('data/scale.txt') * np.loadtxt(a)", "grid: {a: [x.txt, y.txt]}"
    for files, values, count in (
        ({}, [2, 10], 2),
        ({"y.txt": "6"}, [2, 12], 3),
        ({"data/scale.txt": "3"}, [3, 18], 5),
    ):
        project.write(files)
        assert run(code, keys).value.values.ravel().tolist() == values
        assert len([*Path("results/cells/experiments").iterdir()]) == count


def test_so_is_a_folder_even_if_it_is_empty(run, project):
    Path("data/sets").mkdir(parents=True)
    code, keys = "import glob\ndef f(a): return len(glob.glob(a + '/*'))", "grid: {a: data/sets}"
    assert run(code, keys).value == 0
    project.write({"data/sets/one": ""})
    assert run(code, keys).value == 1


def test_a_library_does_not_take_the_users_file_for_an_optional_module(project, tmp_path, monkeypatch):
    """As numba would take a coverage.py."""
    library = "try:\n  import optional\n  VALUE = optional.types\nexcept ImportError:\n  VALUE = 3"
    project.write({tmp_path / "site-packages/hopeful.py": library})
    project.write({"optional.py": "import hopeful\ndef f(): return hopeful.VALUE"})
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    assert project.run("experiments: {e: {function: optional.py:f}}").value.item() == 3


def test_the_librarys_own_datasets_can_be_returned(run):
    code = (
        "import gpexp\ndef f(size): return gpexp.learning_curve(gpexp.RBF(), size, noise_variance=1, draws=2)"
    )
    study = run(code, "grid: {size: [2, 3]}")
    expected = gpexp.learning_curve(gpexp.RBF(), 3, noise_variance=1, draws=2).training_error
    assert study.training_error.long_name == expected.long_name
    np.testing.assert_allclose(study.training_error.sel(size=3).squeeze(), expected)
