"""What a change recomputes, by counting jobs. Snakemake's own records are deleted, and never needed."""

import os
import shutil

import pytest
from support import cells, command, copy_of_the_source, jobs, run, write_config

import gpexp

pytestmark = pytest.mark.slow

CONFIG = """
learning_curves:
  one: {kernel: [rbf, bessel2], noise_variance: [0.1, 1], seed: [0], n: 5, draws: 2}
orthant:
  two: {problem: identity, dimension: 2, estimator: integ, samples: 100, trials: 2}
"""
STUDY = "results/learning_curves/one.nc"


def counts(output):
    return [jobs(output, rule) for rule in ("learning_curves_cell", "orthant_cell", "gather", "summary")]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    directory = write_config(tmp_path_factory.mktemp("finished"), CONFIG)
    assert counts(run(directory, "--cores", 1)) == [4, 1, 2, 2]
    return directory


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "copy", ignore=shutil.ignore_patterns(".snakemake"))


def test_a_second_run_does_nothing_whatever_its_cores(finished):
    assert "Nothing to be done" in run(finished, "--cores", 2)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[0.1, 1]", "[0.1, 0.5, 1]", [2, 0, 1, 1]),
        ("[rbf, ", "[bessel1, rbf, ", [2, 0, 1, 1]),
        ("[0]", "[7, 0]", [4, 0, 1, 1]),
        ("draws: 2", "draws: 3", [4, 0, 1, 1]),
        ("draws: 2", "draws: 1", [0, 0, 1, 1]),
        ("[rbf, bessel2]", "[bessel2, rbf]", [0, 0, 1, 1]),
        ("bessel2", "matern3/2", [0, 0, 1, 1]),
        ("[0.1, 1]", "[1e0, 10e-2]", [0, 0, 0, 0]),
        ("two:", "renamed:", [0, 0, 1, 1]),
        ("orthant:", "dask: {scheduler: 'tcp://127.0.0.1:1'}\northant:", [0, 0, 0, 0]),
    ],
)
def test_a_change_of_config(copy, old, new, expected):
    write_config(copy, CONFIG.replace(old, new))
    assert counts(run(copy, "--dry-run")) == expected


def test_a_study_follows_its_config_there_and_back_and_unused_cells_can_go(copy):
    before = cells(copy)
    write_config(copy, CONFIG.replace("draws: 2", "draws: 3").replace("[rbf, bessel2]", "rbf"))
    assert counts(run(copy, STUDY)) == [2, 0, 1, 0]
    assert gpexp.open_results(copy / STUDY).sizes["draw"] == 3
    shutil.copy(copy / "config/config.yaml", copy / "other.yaml")
    shutil.rmtree(copy / ".snakemake")
    write_config(copy, CONFIG.replace("[0.1, 1]", "1"))
    assert counts(run(copy, STUDY)) == [0, 0, 1, 0]
    study = gpexp.open_results(copy / STUDY)
    assert (study.sizes["draw"], list(study.noise_variance)) == (2, [1])

    status, listing = command("prune", cwd=copy)
    assert (status, listing.count(".nc\n"), len(cells(copy))) == (
        0,
        2,
        7,
    )  # other.yaml has run, as config.yaml
    assert "Removed 2 cells" in command("prune", "--delete", cwd=copy)[1]
    assert [path for path in before if not path.exists()] == [p for p in before if "variance=0.1," in p.name]
    assert counts(run(copy, "--dry-run", "--forcerun", "gather"))[:2] == [0, 0]


def test_an_edit_reruns_what_depends_on_it(copy, tmp_path):
    """The first step is also the same code, installed somewhere else."""
    tree = copy_of_the_source(tmp_path / "tree")

    def after_appending(module, line):
        source = tree / "src" / "gpexp" / module
        source.write_text(f"{source.read_text()}\n{line}\n")
        return counts(run(copy, "--dry-run", env=os.environ | {"PYTHONPATH": str(tree / "src")}))

    assert after_appending("kernels/standard.py", "# a comment") == [0, 0, 0, 0]
    checks = tree / "src" / "gpexp" / "checks.py"
    checks.write_text(checks.read_text().replace("must be positive and finite, not {value}", "is wrong"))
    assert after_appending("checks.py", "") == [0, 0, 0, 0]
    assert after_appending("orthant/baselines/monte_carlo.py", "UNUSED = 1") == [0, 0, 0, 0]
    assert after_appending("plots/style.py", "UNUSED = 1") == [0, 0, 0, 2]
    assert after_appending("orthant/baselines/integ.py", "UNUSED = 1") == [0, 1, 1, 2]
    assert after_appending("regression/errors/posterior.py", "UNUSED = 1") == [4, 1, 2, 2]
