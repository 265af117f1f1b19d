"""Kernels. Stored pickles look for the standard ones here."""

from gpexp.kernels.standard import *  # noqa: F403
