"""Where the two approximations under another truth err, beside the simulated mean.

python benchmarks/wrong_models.py
"""

import numpy as np
import timing  # noqa: F401  (one thread)

import gpexp

BOX, ROUGH = gpexp.Uniform(-2, 2), {"true_kernel": gpexp.Matern(1.5)}
SINE = {"true_function": lambda X: np.sin(2 * X)}
CASES = {
    "Uniform; RBF; Matérn 3/2": (gpexp.RBF(), 0.1, 100, ROUGH | {"inputs": BOX}),
    "Normal; RBF; Matérn 3/2": (gpexp.RBF(), 0.1, 100, ROUGH),
    "Normal; Matérn 3/2; sin 2x": (gpexp.Matern(1.5), 0.1, 30, SINE),
    "Normal; RBF; sin 2x": (gpexp.RBF(), 0.001, 100, SINE),
}

if __name__ == "__main__":
    print(
        "| Inputs; model; truth | Noise | n | By eigenvalues | Point by point | 95% margin |\n"
        + "|---" * 6
        + "|"
    )
    for name, (kernel, noise, n, more) in CASES.items():
        curve = gpexp.learning_curve(kernel, n, noise_variance=noise, sizes=n, draws=400, **more).squeeze()
        ratios = curve / curve.generalization_error.mean()
        errors = [f"{ratios[f'{kind}_approximation'] - 1:+.0%}" for kind in ("eigenvalue", "pointwise")]
        margin = 1.96 * ratios.generalization_error.std() / 400**0.5
        print(f"| {name} | {noise} | {n} | {' | '.join(errors)} | {margin:.0%} |", flush=True)
