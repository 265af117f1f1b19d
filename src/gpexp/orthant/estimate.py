"""What every estimator returns."""

import math
from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "approximate", "budget_reached", "failed"]


@dataclass(frozen=True)
class Estimate:
    """A probability, held as its logarithm, with how it was reached and how far to trust it.

    `standard_error` is that of `log_probability`, and so also the relative error of the probability. It
    is NaN for a deterministic approximation. A run that found nothing has status "failed", a NaN estimate
    and the reason in `message`. Otherwise `message` is empty unless the result is in doubt.
    """

    log_probability: float
    standard_error: float
    status: Status = "ok"
    method: str = ""
    samples: int = 0
    message: str = ""

    @property
    def probability(self) -> float:
        """Underflows to 0 below about 1e-308; `log_probability` does not."""
        return math.exp(self.log_probability)

    @classmethod
    def approximate(cls, log_probability: float, doubt: str = "") -> "Estimate":
        return cls(log_probability, math.nan, "approximate", message=doubt)

    @classmethod
    def failed(cls, reason: str, *, samples: int) -> "Estimate":
        return cls(math.nan, math.nan, "failed", samples=samples, message=reason)
