"""Derivatives of a log probability: exact for small boxes, and otherwise from the samples of its run."""
