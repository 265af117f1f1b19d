"""The libraries that a user's code imports are part of that code."""

import sys
from importlib import invalidate_caches
from pathlib import Path

import pytest
import scipy
import sklearn

from gpexp.pipeline.custom import libraries, parcel
from gpexp.pipeline.execution.compute import compute_here
from gpexp.pipeline.planning.plan import Plan

LATE = "def f(cov, *rest):\n    if len(cov) < 9:\n        return -1\n    %s\n    return outer.value()"
OUTER = "def value():\n    import inner\n    return inner.VALUE"
LARGE = "\n# " + "a release too large to parse " * 10**4


@pytest.fixture
def install(project, tmp_path, monkeypatch):
    """Writes a package as an installer would. Unless it is `running`, the next use is as in a new process."""
    (site := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def restart():
        for name in ("outer", "inner"):
            sys.modules.pop(name, None)
        libraries._surveys.clear()
        libraries._replaced.clear()
        while parcel._copies:
            parcel._copies.pop().remove()

    def write(name, code, version=None, needs="", *, is_release=True, running=False):
        info = site / f"py_{name}-0.dist-info"
        files = {site / name / "__init__.py": code}
        if version:
            files[info / "METADATA"] = f"Name: py-{name}\nVersion: {version}\n{needs}"
            files |= {info / "RECORD": f"{name}/__init__.py,,", info / "INSTALLER": "pip"}
            files |= {} if is_release else {info / "direct_url.json": "{}", info / "top_level.txt": name}
        project.write(files)
        (site / "new").mkdir()  # an installer replaces folders, which dates the one that holds them
        (site / "new").rmdir()
        invalidate_caches()
        if not running:
            restart()

    yield write
    restart()


@pytest.mark.parametrize(
    ("statement", "outer", "versions", "is_release"),
    [
        ("import outer", (OUTER,), (None, None), True),
        ("import outer", (OUTER + LARGE,), (None, None), True),
        ("import outer", (OUTER, "1"), ("1", "2"), True),
        ("import outer", (OUTER + LARGE, "1", "Requires-Dist: py-inner>=1"), ("1", "2"), True),
        ("import outer", (OUTER + LARGE, "1", "Requires-Dist: py-inner"), ("1", "1"), False),
        ("outer = __import__('outer')", (OUTER,), ("1", "1"), False),
    ],
    ids=["no version", "large", "undeclared", "declared", "rebuilt", "by name"],
)
@pytest.mark.slow
def test_an_upgrade_of_an_indirect_import_recomputes_every_trial(
    project, install, statement, outer, versions, is_release
):
    project.write({"m.py": LATE % statement})
    install("outer", *outer)
    install("inner", "VALUE = -2" + LARGE, versions[0], is_release=is_release)
    assert project.value() == project.value() == -2
    assert len(project.cells()) == 1
    install("inner", "VALUE = -3" + LARGE, versions[1], is_release=is_release)
    assert (project.estimates(trials=4).log_probability == -3).all()


def test_installing_an_optional_library_recomputes(project, install):
    project.write(
        {"m.py": "try:\n  from inner import VALUE\nexcept ImportError:\n  VALUE = -2\nf = lambda *a: VALUE"}
    )
    assert project.value() == -2
    install("inner", "VALUE = -3", "1")
    assert project.value() == -3


def test_an_upgrade_during_a_run_or_under_a_live_worker_is_an_error(project, install):
    project.write({"m.py": "import inner\nf = lambda *a: inner.VALUE"})
    install("inner", "VALUE = -2", "1")
    project.value()
    (cell,) = project.cells()
    (study,) = project.load(Path("config.yaml").read_text().replace("trials: 2", "trials: 4"))
    Plan([study]).write_recipes()
    install("inner", "VALUE = -3", "2", running=True)
    with pytest.raises(ValueError, match=r"planned with inner 1 .* a worker has 2 "):
        compute_here(study.cells[0].path, "1", report=print)
    with pytest.raises(ValueError, match="inner has changed since a worker imported it"):
        project.value()
    assert project.cells() == {cell}


def test_real_libraries_are_found_under_their_import_names_with_what_they_need():
    found = libraries.versions(["sklearn", "gpexp", "json", "not_installed"])
    assert (found["sklearn"], found["scipy"]) == (sklearn.__version__, scipy.__version__)
    assert "gpexp" in found
    assert any("threadpoolctl" in name for name in found)
    assert not any(word in name for name in found for word in ("json", "not_installed", "snakemake"))
