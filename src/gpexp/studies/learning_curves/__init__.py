"""Bayes errors of random training sets, with their bounds."""
