"""A problem takes the dimension, and returns cov and optionally limits, a mean, log_probability and more."""

import numpy as np


def ar1(dimension, correlation=0.8):
    """That an autoregressive series stays positive."""
    steps = np.arange(dimension)
    return {"cov": correlation ** np.abs(steps[:, None] - steps)}


def maximum(dimension):
    """That none of N independent variables beats one more."""
    return {"cov": 1 + np.eye(dimension), "upper": 0, "log_probability": -np.log(dimension + 1)}
