"""Bounds and approximations of learning curves, from a spectrum."""
