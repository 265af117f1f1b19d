"""Bayes errors and bounds of fixed designs."""
