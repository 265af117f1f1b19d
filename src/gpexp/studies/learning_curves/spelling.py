"""Kernels, sizes and laws as `gpexp curve` and the library spell them → as the tasks take them."""

import math
import os
import re
from decimal import Decimal
from typing import Any

from gpexp.studies.common.keys import text
from gpexp.studies.common.names import names_in
from gpexp.studies.kind import Values, deferred

_ORDER = r"\d+/2|\d*\.\d+|\d"
_OTHERS = names_in("gpexp.kernels.standard", "BY_NAME")
KERNEL = text(
    f"rbf, matern1/2, matern3/2, matern2.5 or the like, or bessel with an order from 1 to 99, or one of "
    f"{', '.join(_OTHERS)}",
    rf"rbf|bessel[1-9][0-9]?|matern(?=[\d./]{{1,20}}$)(?=[0.]*[1-9])({_ORDER})"
    rf"|({'|'.join(_OTHERS)})(\d{{0,9}}\.?\d{{1,9}})?",
)
_KEYS_OF_LAW = {"uniform": ("low", "high"), "normal": ("mean", "cov")}
_read_matrix = deferred("gpexp.studies.common.user_files", "covariance_of_inputs")


def with_one_name(cell: Values) -> dict[str, Any]:
    """matern3/2, matern1.5 and bessel2 are one cell, and its path has no slash."""
    if "kernel" in cell.get("custom", ()) or not (match := re.fullmatch(f"matern({_ORDER})", cell["kernel"])):
        return dict(cell)
    nu = Decimal(match[1][:-2]) / 2 if "/" in match[1] else Decimal(match[1])
    if nu % 1 == Decimal("0.5") and nu < 99:
        return {**cell, "kernel": f"bessel{math.ceil(nu)}"}
    return {**cell, "kernel": f"matern{nu.normalize():f}" + ".0" * (nu % 1 == 0)}


def spell_out(settings: dict[str, Any]) -> None:
    """A list for `n` means those sizes, and a law may be written as one word."""
    if isinstance(settings["n"], list):
        if "sizes" in settings:
            raise ValueError("a list for n gives the sizes; leave out either sizes or the list")
        settings["sizes"] = sorted(set(settings["n"]))
        settings["n"] = settings["sizes"][-1]
    for key in ("inputs", "training_inputs"):
        written = settings.get(key, {}).get("path", "")
        law, *parts = written.split(":", 2)
        if law in _KEYS_OF_LAW and parts and not os.path.exists(written):
            values = [_numbers(part) for part in parts]
            if law == "normal" and len(parts) == 2 and values[1] is None:
                values[1] = _read_matrix(parts[1])
            if len(values) != 2 or None in values:
                raise ValueError(
                    f"{key} must be uniform:LOW:HIGH, normal:MEAN:COV or a file, not {written!r}"
                )
            del settings[key]["path"]
            settings[key] |= dict(zip(_KEYS_OF_LAW[law], values, strict=True))


def _numbers(written: str) -> float | list[float] | None:
    try:
        numbers = [float(part) for part in written.split(",")]
    except ValueError:
        return None
    return numbers if len(numbers) > 1 else numbers[0]
