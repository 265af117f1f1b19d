"""Estimators of Gaussian probabilities, on problems with exact answers."""
