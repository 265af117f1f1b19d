"""Random tables of simultaneous tests. A p-value's truth is the outside of one box, by another route."""

import math
from itertools import combinations

import numpy as np

import gpexp


def p_values(estimate, cov, contrasts, df, tail, step_down, rows):
    """With their errors. Those of a step-down test are not yet made monotone."""
    contrasts = contrasts / np.sqrt(np.einsum("ij,jk,ik->i", contrasts, cov, contrasts))[:, None]
    contrasts *= -1 if tail == "lower" else 1
    sizes = abs(contrasts @ estimate) if tail == "both" else contrasts @ estimate
    found = []
    for limit in sizes[list(rows)]:
        box = cov, -limit if tail == "both" else -math.inf, limit
        own = contrasts[sizes <= limit] if step_down else contrasts
        one = gpexp.box_probability(*box, constraints=own, df=df, complement=True, rtol=3e-3, seed=0)
        found.append((one.probability, one.probability * one.standard_error))
    return np.transpose(found)


def z_scores(rng, most, rows=3):
    size, df = rng.integers(3, most + 1), rng.choice([None, 1, 4, 30])
    root = np.c_[
        np.diag(np.exp(0.5 * rng.normal(size=size))), rng.choice([0, 1, 5]) * rng.normal(size=(size, 2))
    ]
    pairs = np.array([later - earlier for earlier, later in combinations(np.eye(size), 2)])
    contrasts = [np.eye(size), pairs, rng.normal(size=(rng.integers(2, 3 * size), size))][rng.integers(3)]
    given = rng.choice([1, 3, 8]) * root @ rng.normal(size=size + 2), root @ root.T, contrasts
    tail, step_down = str(rng.choice(["both", "upper", "lower"])), bool(rng.integers(2))
    table = gpexp.simultaneous(*given, df=df, tail=tail, step_down=step_down, seed=rng)
    order = (table.statistic * {"both": np.sign(table.statistic), "upper": 1, "lower": -1}[tail]).argsort()[
        ::-1
    ]
    rows = rng.permutation(table.p_value[order].drop_duplicates().index)[:rows]  # none that a step has raised
    truth, errors = p_values(*given, df, tail, step_down, rows)
    return (table.p_value[rows].to_numpy() - truth) / np.hypot(table.p_value_error[rows], errors).clip(
        1e-300
    ).to_numpy()
