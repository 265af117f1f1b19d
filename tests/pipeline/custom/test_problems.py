"""Estimator studies of all that the library can be asked, against answers that owe nothing to it."""

import math

import numpy as np
import pytest
from scipy import stats

from gpexp.papers.catalogue import CLAIM_STUDIES, PUBLISHED
from gpexp.papers.claims.table import judge
from gpexp.papers.figures import job

CODE = """
import numpy as np
from scipy import sparse, stats
import gpexp

def student(dimension, nu):
    upper = [3] + [np.inf] * (dimension - 1)
    return {"cov": np.eye(dimension), "df": nu, "mean": 1, "upper": upper, "complement": True}

def ordered(dimension):
    return {"cov": np.eye(dimension), "mean": 5, "constraints": np.diff(np.eye(dimension), axis=0)}

def factors(dimension):
    return {"cov": gpexp.Factors(np.ones((dimension, 1)), 1), "log_probability": -np.log(dimension + 1)}

def field(dimension):
    return {"cov": gpexp.Precision(sparse.eye_array(dimension)), "log_probability": -dimension * np.log(2)}

def drawn(dimension, rng, is_solved):
    upper = rng.normal(size=dimension)
    exact = stats.norm.logcdf(upper).sum() if is_solved else None
    return {"cov": np.eye(dimension), "upper": upper, "log_probability": exact}

def count(cov, lower, upper, samples, rng, df, complement=False, constraints=None):
    v = rng.normal(size=(samples, len(cov))) / (np.sqrt(rng.chisquare(df, (samples, 1)) / df) if df else 1)
    v = v if constraints is None else v @ constraints.T
    hits = np.sum(((lower <= v) & (v <= upper)).all(axis=1) != complement)
    return {"log_probability": np.log(hits / samples), "samples": samples, "hits": hits}

def sort(cov, lower, upper, samples, rng):
    return {"log_probability": -1, "sort": type(cov).__name__}

def product(cov, lower, upper, samples, rng):
    return stats.norm.logcdf(upper).sum()

clash = lambda *given: {"log_probability": -1, "mse": 0}
"""
CUSTOM = """
custom:
  problems:
    student: {function: m.py:student, parameters: {nu: [2, 5]}}
    drawn: {function: m.py:drawn, parameters: {is_solved: [yes, no]}}
    ordered: m.py:ordered
    factors: m.py:factors
    field: m.py:field
    pair: {cov: [[1, 0], [0, 1]], df: 3, upper: [2, .inf], complement: yes}
  estimators: {count: m.py:count, sort: m.py:sort, product: m.py:product, clash: m.py:clash}
"""


def config(keys):
    return f"{CUSTOM}orthant: {{a: {{trials: 3, reference_samples: 2e4, {keys}}}}}"


@pytest.fixture(autouse=True)
def code(project):
    project.write({"m.py": CODE})


def test_t_complements_and_constraints(project):
    study = project.run(
        config("problem: [student, ordered], dimension: 3, estimator: [auto, count], samples: 1e4")
    )
    study = study.squeeze()
    exact = np.array([stats.t.logsf(2, [2, 5]), [-math.log(6)] * 2])
    assert study.exact_log_probability.dims == ("problem", "nu")
    np.testing.assert_allclose(study.exact_log_probability, exact, atol=2e-3)
    own = study.sel(estimator="count")
    assert (abs(own.log_probability - exact[..., None]) < 4 / np.sqrt(own.hits)).all()
    assert study.hits.sel(estimator="auto").isnull().all()
    table = project.summary()[1].query("estimator == 'count'")
    assert (table.mean_samples_spent == 1e4).all()
    np.testing.assert_allclose(table.mean_hits, own.hits.mean("trial").values.ravel(), rtol=1e-5)
    np.testing.assert_allclose(table.mse_times_seconds, table.mse * table.mean_cpu_seconds, rtol=1e-4)


def test_a_problem_without_code_may_have_them_too(project):
    study = project.run(config("problem: pair, estimator: auto, samples: 4096"))
    np.testing.assert_allclose(study.log_probability, stats.t.logsf(2, 3), atol=2e-3)


def test_a_structured_covariance_stays_one(project):
    study = project.run(config("problem: [factors, field], dimension: 20000, estimator: sort, samples: 1"))
    assert study.sort.isel(trial=0).values.ravel().tolist() == ["Factors", "Precision"]
    assert all(cell.cost().doubles < 1e8 for cell in project.study.cells)


@pytest.mark.slow
def test_and_so_goes_beyond_any_matrix(project):
    study = project.run(config("problem: [factors, field], dimension: 11000, estimator: auto, samples: 256"))
    assert (study.mse < 0.05**2).all()


def test_a_random_problem_is_another_in_each_trial_and_the_same_for_all_estimators(project):
    keys = "problem: [drawn, identity], dimension: 2, estimator: [product, auto], samples: 64, seed: [0, 1]"
    study = project.run(config(keys)).squeeze()
    drawn = study.sel(problem="drawn")
    answers = drawn.log_probability.sel(estimator="product")
    assert len(np.unique(answers)) == 6
    assert abs(drawn.exact_log_probability - answers).max() < 1e-9
    assert drawn.mse.max() < 1e-18
    assert (study.exact_log_probability.sel(problem="identity") == 2 * math.log(0.5)).all()
    assert len(project.summary()[1]) == 8


@pytest.mark.slow
def test_a_published_study_may_be_given_such_problems(project):
    project.run(
        config("problem: [drawn, identity], dimension: 2, estimator: [monte_carlo, integ], samples: [64, 99]")
    )
    for name, exhibit in PUBLISHED.items():
        if exhibit.studies[0][0] == "orthant":
            assert job.make(exhibit, [project.study.path]).axes, name
    study = job.opened(project.study.path)
    assert len(judge({key: study for key in CLAIM_STUDIES if key[0] == "orthant"}, {}))


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        (
            "problem: student, dimension: 2, estimator: product",
            "student has df, and the estimator product has no",
        ),
        ("problem: ordered, dimension: 2, estimator: series", "the problem ordered is none"),
        ("problem: identity, dimension: 2, estimator: clash", "it returned mse"),
        ("problem: identity, dimension: 5001, estimator: auto", "at most 5,000 for the problem identity"),
        ("problem: ordered, estimator: auto", "needs a dimension"),
    ],
)
def test_what_is_wrong_stops_the_run_before_any_cell(project, keys, text):
    with pytest.raises(ValueError, match=text):
        project.load(config(f"{keys}, samples: 1"))
