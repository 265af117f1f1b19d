"""A problem takes the dimension, and returns cov and optionally lower, upper, mean and log_probability."""

import numpy as np


def ar1(dimension):
    """That an autoregressive series stays positive."""
    steps = np.arange(dimension)
    return {"cov": 0.8 ** np.abs(steps[:, None] - steps)}


def maximum(dimension):
    """That none of N independent variables beats one more."""
    return {"cov": 1 + np.eye(dimension), "upper": 0, "log_probability": -np.log(dimension + 1)}
