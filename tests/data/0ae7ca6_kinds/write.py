"""How these files were written: by this script, with gpexp as it was at 0ae7ca6.

Each holds an object, new rows, and what the object gave for them.
"""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.gaussian_process import kernels
from sklearn.metrics.pairwise import linear_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpexp

HERE = Path(__file__).parent
rng = np.random.default_rng(0)
X, NEW = (pd.DataFrame(rng.normal(size=(rows, 3)).round(2), columns=list("abc")) for rows in (9, 3))
Y, ROWS, SCALES = X.a.rank().to_numpy(int) % 3, np.arange(9.0)[:, None], pd.Series({"c": 3, "a": 1, "b": 2})
K = gpexp.RBF(variance=4)(X)


def fitted(kernel, x, y=Y > 0, **options):
    return gpexp.GPClassifier(kernel, method="ep", **options).fit(x, y)


mixed = gpexp.Periodic(2) * gpexp.ArcCosine() + gpexp.RationalQuadratic() * kernels.DotProduct()
cases = {
    "kernel": (2 * gpexp.RBF(SCALES) + mixed + linear_kernel, NEW),
    "gram": (gpexp.Gram(K), ROWS),
    "rotated": (fitted(gpexp.RBF(SCALES), X), NEW),
    "white": (fitted(gpexp.RBF() + kernels.WhiteKernel(), X, optimize=False), NEW),
    "rows": (fitted(gpexp.Gram(K), ROWS[:6], Y[:6], optimize=False), ROWS[6:]),
    "constant_diagonal": (fitted("precomputed", K), gpexp.RBF(variance=4)(NEW, X)),
    "drop_in": (gpexp.GaussianProcessClassifier(method="ep").fit(X, Y), NEW),
    "pipeline": (make_pipeline(StandardScaler(), gpexp.GPClassifier(method="ep")).fit(X, Y), NEW),
}
for name, (kept, new) in cases.items():
    rows = new.to_dict("list") if isinstance(new, pd.DataFrame) else new
    stored = kept, rows, getattr(kept, "predict_proba", kept)(new)
    if name == "pipeline":
        joblib.dump(stored, HERE / f"{name}.pickle")
    else:
        (HERE / f"{name}.pickle").write_bytes(pickle.dumps(stored, protocol=4))
