"""How these files were written: by this script, with the src/ of release 0.1.0 (05ec8bc) on PYTHONPATH."""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.gaussian_process import kernels

import gpexp

HERE = Path(__file__).parent
rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(15, 2)).round(2), rng.normal(size=(4, 2)).round(2)
score = X[:, 0] + 0.7 * rng.normal(size=15)
TWO, THREE = (score > 0).astype(int), score.argsort().argsort() // 5

cases = {
    f"{method}_{name}": ({"method": method}, y)
    for method in ("auto", "smc", "integ", "mcmc", "ep", "laplace", "joe")
    for name, y in (("two", TWO), ("three", THREE))
} | {
    "lengthscales": ({"kernel": gpexp.Matern(1.5, lengthscale=[1, 2]), "method": "ep"}, TWO),
    "nothing_fitted": ({"kernel": gpexp.RBF(), "optimize": False, "fit_intercept": False}, TWO),
    "separable": ({"method": "ep"}, (X[:, 0] > 0).astype(int)),
    "scikit_learn": ({"kernel": 1.0 * kernels.RBF() + kernels.DotProduct()}, TWO),
    "frame": ({"method": "ep"}, np.array(["low", "middle", "high"])[THREE]),
}
answers = {}
warnings.simplefilter("ignore", gpexp.AccuracyWarning)  # so few samples keep the files small
for name, (options, y) in cases.items():
    x, new = (pd.DataFrame(a, columns=["dose", "age"]) if name == "frame" else a for a in (X, NEW))
    model = gpexp.GPClassifier(samples=64, random_state=0, **options).fit(x, y)
    (HERE / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
    answers[name] = {
        "predict": model.predict(new).tolist(),
        "predict_proba": model.predict_proba(new).tolist(),
        "predict_uncertainty": np.array(model.predict_uncertainty(new, level=0.9)).tolist(),
        "log_marginal_likelihood_value_": model.log_marginal_likelihood_value_,
    }
    if len(model.classes_) == 2:
        answers[name]["latent_mean_and_variance"] = np.array(model.latent_mean_and_variance(new)).tolist()
(HERE / "answers.json").write_text(json.dumps({"new": NEW.tolist(), "models": answers}) + "\n")
