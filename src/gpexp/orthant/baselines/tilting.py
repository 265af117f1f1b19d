"""Minimax exponential tilting (Botev 2017)."""

import numpy as np

from gpexp.orthant import expectations
from gpexp.orthant.box import Box
from gpexp.orthant.budget import Budget
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.samplers.dense import Sequential
from gpexp.orthant.samplers.tuning import tilted


def tilting(box: Box, budget: Budget, rng: np.random.Generator) -> Estimate:
    return expectations.estimate(Sequential(box, tilted(box)), budget, rng)
