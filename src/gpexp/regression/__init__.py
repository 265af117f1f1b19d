"""Exact Bayes errors of Gaussian-process regression, and their bounds (Opper & Vivarelli 1998)."""
