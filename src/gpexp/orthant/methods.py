"""The table of methods.

Each is the function of the same name in its own module, imported on first use: plan.py for "auto", and one
under baselines/ for any other. The pipeline reads this table to learn which code a cell depends on.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

METHODS = ("monte_carlo", "integ", "auto", "smc", "tilting", "genz", "ep", "joe", "series", "scipy")


def module_of(method: str) -> str:
    return "gpexp.orthant.plan" if method == "auto" else f"gpexp.orthant.baselines.{method}"


def estimator(method: str) -> Callable[..., Any]:
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    return getattr(import_module(module_of(method)), method)
