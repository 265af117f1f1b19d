"""Kernels, sizes and laws as `gpexp curve` and the library spell them → as the tasks take them."""

import json
import math
import os
import re
from decimal import Decimal
from itertools import chain
from typing import Any

from gpexp.studies.common.keys import spelled, text
from gpexp.studies.common.names import names_in
from gpexp.studies.experiment import Call, Values, deferred
from gpexp.studies.roles import Own, written

_ORDER = r"\d+/2|\d*\.\d+|\d"
_OTHERS = names_in("gpexp.kernels.standard", "BY_NAME")
KERNEL = text(
    f"rbf, matern1/2, matern3/2, matern2.5 or the like, or bessel with an order from 1 to 99, or one of "
    f"{', '.join(_OTHERS)}",
    rf"rbf|bessel[1-9][0-9]?|matern(?=[\d./]{{1,20}}$)(?=[0.]*[1-9])({_ORDER})"
    rf"|({'|'.join(_OTHERS)})(\d{{0,9}}\.?\d{{1,9}})?",
)
# Settings that a list turns into an axis, with their long names.
FURTHER_AXES = {
    "true_kernel": "true kernel",
    "true_lengthscale": "true lengthscale",
    "true_function": "true function",
    "true_noise_variance": "true noise variance",
    "inputs": "law of the inputs",
    "training_inputs": "law of the training inputs",
}
_KEYS_OF_LAW = {"uniform": ("low", "high"), "normal": ("mean", "cov")}
_read_matrix = deferred("gpexp.studies.common.user_files:covariance_of_inputs")


def with_one_name(cell: dict[str, Any]) -> Call:
    """matern3/2, matern1.5 and bessel2 are one cell, and so is a law with its label and without."""
    for key in cell.keys() & {"kernel", "true_kernel"}:
        if isinstance(cell[key], str) and (match := re.fullmatch(f"matern({_ORDER})", cell[key])):
            nu = Decimal(match[1][:-2]) / 2 if "/" in match[1] else Decimal(match[1])
            is_bessel = nu % 1 == Decimal("0.5") and nu < 99
            cell[key] = (
                f"bessel{math.ceil(nu)}" if is_bessel else f"matern{nu.normalize():f}" + ".0" * (nu % 1 == 0)
            )
    for key in cell.keys() & {"inputs", "training_inputs"}:
        plain = {name: value for name, value in written(cell[key]).items() if name != "label"}
        cell[key] = cell[key]._replace(value=plain) if isinstance(cell[key], Own) else plain
    return Call(cell)


def each(settings: Values, key: str) -> list[Any]:
    """The values of a setting that may be an axis."""
    return (
        [] if key not in settings else settings[key] if isinstance(settings[key], list) else [settings[key]]
    )


def described(settings: Values) -> dict[str, list[str]]:
    """The truths and the laws that a study names."""
    return {key: [*map(_label, each(settings, key))] for key in FURTHER_AXES if key in settings}


def _label(value: Any) -> str:
    if not isinstance(value, dict):
        return f"{value:g}" if isinstance(value, float) else value
    words = [value["path"]] if "path" in value else []
    for law, keys in _KEYS_OF_LAW.items():
        if value.keys() & keys:
            parts = (json.dumps(value.get(key, int(key == "cov")), separators=(",", ":")) for key in keys)
            words = [re.sub(r"\.0\b|(?<=:)\[([^][]*)\]", r"\1", ":".join([law, *parts]))]
    others = value.keys() - {"path", "checksum", *chain(*_KEYS_OF_LAW.values())}
    return value.get("label") or " ".join(
        [*words, *(f"{key}={spelled(value[key])}" for key in sorted(others))]
    )


def spell_out(settings: dict[str, Any]) -> None:
    """A list for `n` means those sizes, and a law may be written as one word."""
    if isinstance(settings["n"], list):
        if "sizes" in settings:
            raise ValueError("a list for n gives the sizes; leave out either sizes or the list")
        settings["sizes"] = sorted(set(settings["n"]))
        settings["n"] = settings["sizes"][-1]
    for key in ("inputs", "training_inputs"):
        for entry in each(settings, key):
            if isinstance(settings[key], list):
                entry["label"] = _label(entry) or "default"
            word = entry.get("path", "")
            law, *parts = word.split(":", 2)
            if law in _KEYS_OF_LAW and parts and not os.path.exists(word):
                values = [_numbers(part) for part in parts]
                if law == "normal" and len(parts) == 2 and values[1] is None:
                    values[1] = _read_matrix(parts[1])
                if len(values) != 2 or None in values:
                    raise ValueError(
                        f"{key} must be uniform:LOW:HIGH, normal:MEAN:COV or a file, not {word!r}"
                    )
                del entry["path"]
                entry |= dict(zip(_KEYS_OF_LAW[law], values, strict=True))


def _numbers(word: str) -> float | list[float] | None:
    try:
        numbers = [float(part) for part in word.split(",")]
    except ValueError:
        return None
    return numbers if len(numbers) > 1 else numbers[0]
