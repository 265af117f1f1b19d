"""Figures from other libraries' tests, each to that library's own tolerance."""

import json
from pathlib import Path

import numpy as np
import pytest

import gpexp

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "data/peer_values.jsonl").open()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_peer_s_figure(case):
    cov, options = case["cov"], {"mean": case.get("mean"), "seed": 0}
    if isinstance(cov, dict):
        cov = cov.get("rho", 0.0) ** abs(np.subtract.outer(range(cov["n"]), range(cov["n"])))
    limits = [np.array(case[side], float) for side in ("lower", "upper") if side in case]
    if case["kind"] == "quantile":
        found = gpexp.critical_value(cov, case["p"], tail=case["tail"], df=case.get("df"), **options).value
    elif case["kind"] == "moments":
        found = gpexp.truncated_moments(cov, *limits, **options).mean
    else:
        estimate = gpexp.box_probability(cov, *limits, df=case.get("df"), **options)
        if estimate.samples and 3 * estimate.standard_error * estimate.probability > case["atol"]:
            rtol = case["atol"] / case["value"] / 2  # the default aims at 1e-3
            estimate = gpexp.box_probability(cov, *limits, df=case.get("df"), rtol=rtol, **options)
        found = estimate.probability
    assert found == pytest.approx(case["value"], abs=case["atol"])
