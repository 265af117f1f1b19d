"""The classifier's arguments, checked."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpexp import checks
from gpexp.latent.families import check_kernel
from gpexp.latent.inference import APPROXIMATIONS, SAMPLERS, Inference
from gpexp.latent.precomputed import is_precomputed
from gpexp.orthant.box import MOST_VARIABLES

L_BFGS = "fmin_l_bfgs_b"
_LEAST_SAMPLES = 64
_USUAL_ITERATIONS = 100
_CHOICES = {"method": (*SAMPLERS, *APPROXIMATIONS), "multi_class": ("one_vs_rest", "one_vs_one")}


@dataclass(frozen=True)
class Settings:
    inference: Inference
    fit_intercept: bool
    optimizer: str | Callable[..., Any] | None
    restarts: int
    jobs: int | None

    @classmethod
    def of(cls, arguments: dict[str, Any], rows: int) -> Settings:
        check_arguments(arguments)
        samples = arguments["samples"] or (2**14 if rows <= 512 else 2**13 if rows <= 2048 else 2**12)
        inference = Inference(arguments["method"], int(samples), int(arguments["max_iter_predict"]))
        optimizer = arguments["optimizer"] if arguments["optimize"] else None
        restarts = int(arguments["n_restarts_optimizer"])
        return cls(inference, bool(arguments["fit_intercept"]), optimizer, restarts, arguments["n_jobs"])

    def require_room(self, rows: int, models: int, at_once: int) -> None:
        method, samples = self.inference.method, self.inference.samples
        held = samples if method in SAMPLERS and method != "mcmc" else 0
        floats = rows * ((6 * at_once + models) * rows + (at_once + models) * held)
        checks.require_memory(f"X with {rows:,} rows", floats)
        if rows > MOST_VARIABLES:
            raise ValueError(f"X has {rows:,} rows; the limit is {MOST_VARIABLES:,}")

    def warn_of_idle_arguments(self, arguments: dict[str, Any], has_searched: bool) -> None:
        """Not an error, since a grid of arguments may well hold such a combination."""
        is_iterative = self.inference.method in ("ep", "laplace")
        is_set = {
            "optimizer": callable(arguments["optimizer"]),
            "n_restarts_optimizer": self.restarts > 0,
            "max_iter_predict": self.inference.most_iterations != _USUAL_ITERATIONS and not is_iterative,
        }
        if not has_searched and (idle := [name for name in is_set if is_set[name]]):
            warnings.warn(
                f"{' and '.join(idle)} had no effect, since no parameter of the kernel was fitted",
                stacklevel=3,
            )


def check_arguments(arguments: dict[str, Any]) -> None:
    check_kernel(arguments["kernel"])
    for name, choices in _CHOICES.items():
        if not isinstance(arguments[name], str) or arguments[name] not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {arguments[name]!r}")
    for name in ("optimize", "fit_intercept", "warm_start", "copy_X_train"):
        if not isinstance(arguments[name], bool | np.bool_):
            raise TypeError(f"{name} must be True or False, not {arguments[name]!r}")
    optimizer = arguments["optimizer"]
    if not (optimizer is None or callable(optimizer) or (isinstance(optimizer, str) and optimizer == L_BFGS)):
        raise ValueError(f"optimizer must be {L_BFGS!r}, a function or None, not {optimizer!r}")
    checks.whole("n_restarts_optimizer", arguments["n_restarts_optimizer"], least=0)
    checks.whole("max_iter_predict", arguments["max_iter_predict"])
    if arguments["samples"] is not None:
        checks.whole("samples", arguments["samples"], least=_LEAST_SAMPLES)
    if arguments["n_jobs"] is not None and not checks.whole("n_jobs", arguments["n_jobs"], least=-(2**31)):
        raise ValueError("n_jobs must not be 0; use 1 for one thread, or -1 for all processors")
    if arguments.get("diagonal") is not None:  # a subclass need not take it
        if not is_precomputed(arguments["kernel"]):
            raise ValueError("diagonal is only for kernel='precomputed'")
        checks.positive("the classifier's own diagonal", arguments["diagonal"])


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    elif not isinstance(random_state, np.random.Generator | None):
        random_state = checks.whole("random_state", random_state, least=0)
    return np.random.default_rng(random_state)
