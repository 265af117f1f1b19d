"""Sparse precisions of about 40,000 variables: time, peak memory, and whether the error bars are honest.

python benchmarks/fields.py [--only WORD] [--seeds 3]      the default call on each field, and other questions
python benchmarks/fields.py --hunt 1000                    small random fields against the dense engine

Each case runs in a process of its own, with its variables shuffled. Its time includes making the `Precision`.
"""

import argparse
import multiprocessing
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from timing import matrix_product_seconds

import gpexp

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from box_hunt import fields
from box_hunt.judging import tally

SIDE = 200
FIELDS = {
    "grid": lambda rng: fields.grid(SIDE),
    "long range": lambda rng: fields.grid(SIDE, extra=0.01),
    "torus": lambda rng: fields.grid(SIDE, periodic=True),
    "mesh": lambda rng: fields.laplacian(fields.triangulation(SIDE**2, rng), 0.09),
    "intercept": lambda rng: fields.with_effects(fields.grid(SIDE), np.ones((SIDE**2, 1))),
    "second order": lambda rng: fields.grid(SIDE) @ fields.grid(SIDE),
    "cube": lambda rng: fields.grid(34, 3),
    "chain": lambda rng: fields.grid(100_000, 1),
}


def orthant(field, signs, **options):
    lower, upper = np.where(signs > 0, 0, -np.inf), np.where(signs > 0, np.inf, 0)
    result = gpexp.box_probability(field, lower, upper, **options)
    return result.log_probability, result.standard_error


def outside(field, signs, seed):
    band = 5.5 * field.standard_deviations
    result = gpexp.box_probability(field, -band, band, complement=True, seed=seed)
    return result.log_probability, result.standard_error


def critical(field, signs, seed):
    result = gpexp.critical_value(field, 0.95, shape=field.standard_deviations, seed=seed)
    return result.value, result.standard_error


def student(field, signs, seed):
    result = gpexp.box_probability(field, -2 * field.standard_deviations, np.inf, df=8, seed=seed)
    return result.log_probability, result.standard_error


def moments(field, signs, seed):
    """The average mean and the worst error, in standard deviations."""
    result, sd = gpexp.truncated_moments(field, 0, np.inf, seed=seed), field.standard_deviations
    return np.mean(result.mean / sd), np.max(result.mean_error / sd)


def draws(field, signs, seed):
    means = np.mean(
        gpexp.truncated_normal(field, 0, np.inf, size=100, seed=seed) / field.standard_deviations, 1
    )
    return means.mean(), means.std(ddof=1) / 10


QUESTIONS = {
    "positive": lambda field, signs, seed: orthant(field, abs(signs), seed=seed),
    "mixed": lambda field, signs, seed: orthant(field, signs, seed=seed),
    "outside": outside,
    "critical": critical,
    "student": student,
    "moments": moments,
    "100 draws": draws,
}
CASES = [(name, question) for name in FIELDS for question in ("positive", "mixed")]
CASES += [("grid", question) for question in list(QUESTIONS)[2:]]
CASES += [("chain", "moments"), ("chain", "100 draws")]


def measure(name, question, seeds):
    rng, ask = np.random.default_rng(0), QUESTIONS[question]
    with warnings.catch_warnings(action="ignore"):  # compile, or load, outside the timing
        small = gpexp.Precision(fields.grid(400, 1) if name == "chain" else fields.grid(90))
        gpexp.truncated_moments(small, 0, np.inf, samples=31)
    Q = fields.shuffled(FIELDS[name](rng), rng)[0]
    signs, rows = rng.choice([-1.0, 1.0], Q.shape[0]), []
    with warnings.catch_warnings(record=True) as caught:
        for seed in range(seeds):
            product, start = matrix_product_seconds(), time.process_time()
            rows.append([*ask(gpexp.Precision(Q), signs, seed), (time.process_time() - start) / product])
    values, errors, products = np.transpose(rows)
    spread = f"{values.std(ddof=1):.2g}" if seeds > 1 else ""
    return (
        f"| {name} | {question} | {values.mean():.4f} | {np.median(errors):.2g} ({errors.max():.2g}) "
        f"| {spread} | {np.median(products):.0f} ({products.max():.0f}) "
        f"| {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} | {'warned' * bool(caught)} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="*", default=[""], help="parts of 'field, question'")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--hunt", type=int, default=0, metavar="PROBLEMS")
    options = parser.parse_args()
    if options.hunt:
        outcomes = [fields.attempt(1, index, 400) for index in range(options.hunt)]
        return print(tally([outcome for outcome in outcomes if outcome]))
    print(
        "| Field | Question | Answer | Error (worst) | Spread | Products (worst) | GB | |\n"
        + "|---" * 8
        + "|"
    )
    for case in CASES:
        if any(word in ", ".join(case) for word in options.only):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply(measure, (*case, options.seeds)), flush=True)


if __name__ == "__main__":
    main()
