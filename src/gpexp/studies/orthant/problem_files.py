"""A problem that the config gives by its numbers, or by the files that hold them."""

import json
import os
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from gpexp.io.matrices import read_matrix
from gpexp.io.variables import read_vector
from gpexp.studies.common.user_files import read
from gpexp.studies.orthant.contracts import problem_from
from gpexp.studies.orthant.roles import MOST_VARIABLES
from gpexp.studies.roles import Own, Tried

_VECTORS = ("lower", "upper", "mean")


def load(problem: str | Own) -> dict[str, Own]:
    if not (isinstance(problem, Own) and "data" in problem.record):
        return {}
    if (tried := read_problem(problem.record["data"])).digest != problem.record["digest"]:
        raise ValueError(f"the files of {problem.value} have changed since this run was planned; run again")
    return {"problem": problem._replace(data=tried.data)}


def read_problem(entry: Mapping[str, Any]) -> Tried:
    """Each cell asks, so the last few are kept for as long as their files stay the same."""
    paths = [entry[key].get("path", "") for key in ("cov", *_VECTORS) if key in entry]
    files = [os.stat(path) for path in paths if os.path.isfile(path)]
    return _read(json.dumps(entry), tuple((file.st_ino, file.st_size, file.st_ctime_ns) for file in files))


@lru_cache(maxsize=2)
def _read(text: str, state: tuple[Any, ...]) -> Tried:
    entry, names = json.loads(text), None
    if "cov" not in entry:
        raise ValueError("it gives no cov")
    if (cov := _written("cov", entry["cov"])) is None:
        found = read(read_matrix, entry["cov"], MOST_VARIABLES, triangle=entry["cov"].get("triangle", False))
        cov, names = found.values, found.names
    given = {"cov": cov, **{key: entry.get(key) for key in ("log_probability", "df", "complement")}}
    for key in (key for key in _VECTORS if key in entry):
        given[key] = _written(key, entry[key])
        if given[key] is None:
            found = read(
                read_vector, entry[key], len(np.atleast_1d(cov)), names=names, are_data=key == "mean"
            )
            given[key], names = found.values, names or found.names
    return problem_from(given).tried()


def _written(key: str, source: Mapping[str, Any]) -> Any:
    """The numbers that stand in the config itself; None if it names a file."""
    if ("values" in source) == ("path" in source):
        raise ValueError(f"{key} takes either numbers or a path")
    try:
        return np.array(_numbers(source.get("values", source.get("path"))))
    except (TypeError, ValueError):
        if "values" in source:
            raise ValueError(f"{key} must hold only numbers, in rows of one length") from None
    return None


def _numbers(written: Any) -> Any:
    if isinstance(written, list):
        return [_numbers(item) for item in written]
    return float(str(written).lower().replace(".inf", "inf"))  # as YAML spells it
