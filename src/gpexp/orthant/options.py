"""Checks of the keywords that the public functions share."""

import numpy as np

from gpexp import checks
from gpexp.orthant.effort import Effort

Seed = int | np.random.Generator | None


def check_effort(samples: int | None, rtol: float | None, gradient: bool = False) -> Effort:
    return Effort(
        None if samples is None else checks.whole("samples", samples),
        None if rtol is None else checks.positive("rtol", rtol),
        gradient=checks.flag("gradient", gradient),
    )


def check_seed(seed: Seed) -> np.random.Generator:
    is_checked = isinstance(seed, np.random.Generator | None)
    return np.random.default_rng(seed if is_checked else checks.whole("seed", seed, least=0))
