"""Covariance functions: what they share, the standard ones, and the way in for all others."""

from gpexp.pickling import stored_class as __getattr__  # noqa: F401  (old pickles look for them here)
