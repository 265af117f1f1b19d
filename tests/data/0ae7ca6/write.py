"""How these files were written: by this script, with gpexp as it was at 0ae7ca6 and tests/ on PYTHONPATH."""

import contextlib
import json
import pickle
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import surface
from sklearn.gaussian_process import kernels

import gpexp

HERE = Path(__file__).resolve().parent
rng = np.random.default_rng(0)
X, NEW, MANY = (rng.normal(size=(rows, 2)).round(2) for rows in (15, 4, 270))
score = X[:, 0] + 0.7 * rng.normal(size=15)
TWO, THREE = (score > 0).astype(int), score.argsort().argsort() // 5


def command(words):
    subprocess.run([sys.executable, "-m", "gpexp", *words.split()], check=True)


def framed(rows):
    return pd.DataFrame(rows, columns=["dose", "age"])


def pickles():
    named = gpexp.Matern(1.5, lengthscale=pd.Series({"age": 2, "dose": 1}))
    cases = {method: ({"method": method}, X, TWO) for method in ("auto", "integ", "mcmc", "laplace", "joe")}
    cases |= {
        "three": ({"method": "smc"}, X, THREE),
        "pairs": ({"multi_class": "one_vs_one"}, X, THREE),
        "resampled": ({}, MANY, MANY[:, 0] > rng.normal(size=270)),
        "separable": ({}, X, X[:, 0] > 0),
        "frame": ({"kernel": named, "method": "ep"}, framed(X), np.array(["low", "middle", "high"])[THREE]),
        "sum": ({"kernel": 2 * gpexp.RBF() + gpexp.Polynomial(1), "optimize": False}, X, TWO),
        "scikit_learn": ({"kernel": 1.0 * kernels.RBF() + kernels.DotProduct()}, X, TWO),
        "precomputed": ({"kernel": "precomputed"}, X @ X.T, TWO),
    }
    answers = {}
    for name, (options, x, y) in cases.items():
        model = gpexp.GPClassifier(samples=64, random_state=0, **options).fit(x, y)
        new = {"frame": framed(NEW), "precomputed": NEW @ X.T}.get(name, NEW)
        more = {"diagonal": (NEW**2).sum(axis=1)} if name == "precomputed" else {}
        answers[name] = {"new": np.asarray(new).tolist(), "classes": model.classes_.tolist()}
        answers[name] |= {"keywords": {key: value.tolist() for key, value in more.items()}}
        answers[name]["log_evidence"] = model.log_marginal_likelihood_value_
        if name == "pairs":
            answers[name]["predict"] = model.predict(new).tolist()
        else:
            answers[name]["predict_proba"] = model.predict_proba(new, **more).tolist()
        if name in ("auto", "frame"):  # which leaves in it the kernels that the intervals rest on
            answers[name]["predict_uncertainty"] = np.array(model.predict_uncertainty(new)).tolist()
        (HERE / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
    (HERE / "unfitted.pickle").write_bytes(pickle.dumps(gpexp.GPClassifier(named, method="ep"), protocol=4))
    (HERE / "answers.json").write_text(json.dumps(answers) + "\n")


def model():
    outcome = np.where(X[:, 0] > 0, "7", "b")
    table = framed(X).assign(ward=rng.choice(["north", "Süd", "1D2"], 15), outcome=outcome)
    table.loc[3, "age"] = np.nan
    table.to_csv(HERE / "train.csv", index=False)
    table.drop(columns="outcome").head(6).to_csv(HERE / "new.csv", index=False)
    with contextlib.chdir(HERE):
        command(
            "classify train.csv --target outcome --missing impute --seed 0 "
            "--predict new.csv --save saved.model --output saved.csv"
        )


def studies():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copy(HERE / "studies.yaml", ".")
        command("run --configfile studies.yaml --cores 1")
        for file in Path("results").glob("*/*.nc"):
            shutil.copy(file, HERE)
        framed(X).assign(y=score).to_csv("pilot.csv", index=False)
        command("curve -n 8 --draws 2 --noise-variance 0.1 --inputs pilot.csv --output curve.nc")
        command("curve --target-error 0.3 --noise-variance 0.1 --output sample_size.nc")
        command("curve --pilot pilot.csv --kernel rbf --target-error 0.1 --output pilot.nc")
        for file in Path().glob("*.nc"):
            shutil.copy(file, HERE)


warnings.simplefilter("ignore")  # so few samples keep the files small
pickles()
model()
studies()
for part in ("library", "commands"):
    (HERE / f"{part}.json").write_text(json.dumps(getattr(surface, part)()) + "\n")
