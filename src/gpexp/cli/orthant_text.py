"""What `gpexp orthant` prints."""

from __future__ import annotations

import dataclasses
import json
import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # --help must not wait for numpy
    from gpexp.orthant.critical import CriticalValue
    from gpexp.orthant.estimate import Estimate

_NEAR_ONE = math.log(0.9)


def as_json(estimate: Estimate, complement: bool) -> str:
    fields = dataclasses.asdict(estimate) | {"probability": estimate.probability, "complement": complement}
    del fields["gradient"]
    return _json(fields)


def critical_json(result: CriticalValue) -> str:
    return _json(dataclasses.asdict(result))


def critical_text(result: CriticalValue) -> str:
    digits = _digits(result.standard_error)
    return f"c       {result.value:.{digits}f}{_bar(result.standard_error)}\nstatus  {result.status}"


def _json(fields: dict[str, Any]) -> str:
    """JSON has no NaN or infinity: NaN is null, and 1e999 is a number that parsers read as infinite."""
    spellings = {"NaN": "null", "Infinity": "1e999", "-Infinity": "-1e999"}
    texts = {name: json.dumps(value) for name, value in fields.items()}
    return "{" + ", ".join(f'"{name}": {spellings.get(text, text)}' for name, text in texts.items()) + "}"


def as_text(estimate: Estimate, complement: bool) -> str:
    log_p, error = estimate.log_probability, estimate.standard_error
    lines = {}
    if estimate.status != "failed":
        logarithm, probability = ("log(1 - P)", "1 - P") if complement else ("log P", "P")
        digits = _digits(error)
        lines = {logarithm: f"{log_p:.{digits}f}{_bar(error)}", probability: _exp(log_p, digits)}
        if not complement and log_p > _NEAR_ONE:
            lines["1 - P"] = _rest(log_p, error)
    lines |= {"status": estimate.status, "method": estimate.method, "samples": f"{estimate.samples:,}"}
    width = max(map(len, lines)) + 1
    return "\n".join(f"{name:<{width}} {text}" for name, text in lines.items())


def _digits(error: float) -> int:
    """The decimals that show two digits of the error."""
    return min(max(1 - math.floor(math.log10(error)), 1), 10) if 0 < error < math.inf else 6


def _bar(error: float) -> str:
    return "" if math.isnan(error) else f" ± {error:.2g}"


def _exp(log_p: float, digits: int) -> str:
    """From the logarithm, since the number itself may underflow."""
    if log_p == -math.inf:
        return "0"
    power, fraction = divmod(log_p / math.log(10), 1)
    return f"{math.exp(log_p):.{digits + 1}g}" if power > -300 else f"{10**fraction:.{digits}f}e{power:.0f}"


def _rest(log_p: float, error: float) -> str:
    """1 − P, whose absolute error is that of P."""
    rest, error = -math.expm1(log_p), error * math.exp(log_p)
    if rest <= 0:
        return "0 to rounding; --complement estimates it directly"
    return f"{rest:.{_digits(error / rest) + 1}g}{_bar(error)}"
