"""What is wrong with a custom entry is said in one line, before any cell runs."""

import sys
from pathlib import Path

import pytest

STUDIES = {
    "problems": "orthant: {a: {problem: x, dimension: 3, estimator: ep, samples: 9}}",
    "estimators": "orthant: {a: {problem: identity, dimension: 3, estimator: x, samples: 9}}",
    "classifiers": "classification: {a: {dataset: wdbc, classifier: x}}",
}
PROBLEM, ESTIMATOR = "f = lambda n: ", "f = lambda cov, lower, upper, samples, rng: "


def refusal(project, config):
    with pytest.raises(ValueError, match=r"^config\.yaml: ") as caught:
        project.load(config)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("role", "code", "message"),
    [
        ("problems", "def g(n): pass", "m.py has no 'f'; choose from g"),
        ("problems", "f = 3", "f must be a function, not int"),
        ("problems", "def f(): pass", "f must take (dimension), not ()"),
        ("problems", "def f(:", "m.py, line 2: SyntaxError"),
        ("problems", "import absent", "m.py, line 2, in <module>: ModuleNotFoundError"),
        ("problems", "raise SystemExit(3)", "m.py, line 2, in <module>: SystemExit: 3"),
        ("problems", "def f(n):\n  return np.eye(-n)", "with dimension 3: m.py, line 3, in f: ValueError"),
        ("problems", "def f(n):\n  np.random.default_rng(0).normal(0, -1)", "m.py, line 3, in f"),
        ("problems", PROBLEM + "np.eye(n)", "must return a dict"),
        ("problems", PROBLEM + "{'cov': np.eye(n), 'uper': 1}", "did you mean 'upper'"),
        ("problems", PROBLEM + "{'upper': 1}", "gives no cov"),
        ("problems", PROBLEM + "{'cov': np.eye(2)}", "cov of 2 variables, not 3"),
        ("problems", PROBLEM + "{'cov': 2 - np.eye(n)}", "not positive semi-definite"),
        ("problems", PROBLEM + "{'cov': np.eye(n), 'lower': [0, 1]}", "lower must be one number or 3"),
        ("problems", PROBLEM + "{'cov': np.eye(n), 'lower': 1, 'upper': 1}", "probability 0"),
        ("problems", PROBLEM + "{'cov': np.eye(n), 'log_probability': 0.125}", "at most 0, not 0.125"),
        (
            "problems",
            "v = np.random.rand()\n" + PROBLEM + "{'cov': v + np.eye(n)}",
            "draw only from a parameter rng",
        ),
        ("estimators", "def f(cov, samples): pass", "f must take (cov, lower, upper, samples, rng)"),
        ("estimators", "def f(cov, upper, lower, n, rng): pass", "in that order"),
        ("estimators", ESTIMATOR + "None", "must return log P"),
        ("estimators", ESTIMATOR + "np.zeros((3, 3))", "must return log P"),
        ("estimators", ESTIMATOR + "(-1, 0, 0)", "must return log P"),
        ("estimators", ESTIMATOR + "(-1, -0.1)", "cannot be negative"),
        ("estimators", ESTIMATOR + "0.2", "must return the logarithm"),
        ("classifiers", "def f(X): pass", "f must take (), not (X)"),
        ("classifiers", "def f(): pass", "scikit-learn estimator, not NoneType"),
        ("classifiers", "from sklearn.svm import SVC\nf = lambda: SVC", "not the class SVC"),
        ("classifiers", "from sklearn.svm import LinearSVC as f", "needs predict and predict_proba"),
    ],
)
def test_faulty_code(project, role, code, message):
    project.write({"m.py": f"import numpy as np\n{code}"})
    path = sys.path[:]
    found = refusal(project, f"custom: {{{role}: {{x: 'm.py:f'}}}}\n{STUDIES[role]}")
    assert f"custom.{role}.x" in found
    assert message in found
    assert (sys.path, Path("__pycache__").exists()) == (path, False)
    if "line" in message:
        assert 'File "m.py", line' in Path("results/logs/custom.log").read_text()


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("x: m.py", "must be file.py:name or package.module:name"),
        ("x: 'absent.py:f'", "absent.py: No such file"),
        ("x: 'absent.m:f'", "there is no module absent"),
        ("x: {function: 'm.py:f', files: '*.npy'}", "there is no file *.npy"),
        ("x: {function: 'm.py:f', lower: 1}", "must return its own lower"),
        ("x: {}", "needs function or cov"),
        ("x: {cov: absent.csv}", "absent.csv: No such file"),
        ("x: {cov: [[1, a]]}", "cov must hold only numbers"),
        ("x: {cov: c.csv, uper: 1}", "did you mean 'upper'"),
        ("x: {cov: c.csv, lower: 2, upper: 1}", "is above upper"),
        ("x: {cov: half.csv}", "give triangle: yes"),
        ("x: {cov: c.csv}", "no problem has 3 variables (x has 2); leave dimension out"),
        ("xx: 'm.py:f'", "did you mean 'xx'"),
        ("identity: 'm.py:f'", "gpexp has a problem of that name"),
        ("a/b: 'm.py:f'", "a name in custom.problems must be"),
        ("x: 'shadow/m.py:f'", "your module statistics has the name of one of Python's"),
    ],
)
def test_faulty_entries(project, entries, message):
    project.write({"m.py": PROBLEM + "{'cov': [[1] * n] * n}", "c.csv": "2,1\n1,2", "half.csv": "2,0\n1,2"})
    project.write({"shadow/m.py": "import statistics", "shadow/statistics.py": ""})
    assert message in refusal(project, f"custom: {{problems: {{{entries}}}}}\n{STUDIES['problems']}")


@pytest.mark.parametrize(
    ("keys", "is_orthant"),
    [("", True), (", upper: 2, mean: 2", True), (", mean: 1", False), (", upper: 1", False)],
)
def test_series_takes_only_orthants(project, keys, is_orthant):
    config = f"custom: {{problems: {{x: {{cov: [[2, 1], [1, 2]]{keys}}}}}}}\n"
    config += "orthant: {a: {problem: x, estimator: [ep, series], samples: 9}}"
    assert project.load(config) if is_orthant else "the problem x is none" in refusal(project, config)


def test_two_modules_of_one_name(project):
    for folder in "ab":
        project.write({f"{folder}/m.py": "from helper import f", f"{folder}/helper.py": ESTIMATOR + "-1"})
    config = "custom: {estimators: {x: 'a/m.py:f', y: 'b/m.py:f'}}\n" + STUDIES["estimators"]
    assert "could mean a/helper.py or b/helper.py" in refusal(project, config.replace("x,", "[x, y],"))


def test_an_estimator_that_ignores_rng_gets_a_warning(project, capsys):
    project.write({"m.py": f"import random\n{ESTIMATOR}-random.random()"})
    project.load(f"custom: {{estimators: {{x: 'm.py:f'}}}}\n{STUDIES['estimators']}")
    assert "draw only from rng" in capsys.readouterr().err
