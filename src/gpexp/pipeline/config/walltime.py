"""A job's time limit, as each batch system writes it."""

import math

# The seconds that each field counts, by the number of fields. Grid Engine has no form with two.
_UNITS: dict[int, tuple[int, ...]] = {3: (3600, 60, 1), 4: (86400, 3600, 60, 1)}
_SHORT: dict[str, dict[int, tuple[int, ...]]] = {
    "slurm": {1: (60,), 2: (60, 1)},
    "pbs": {1: (1,), 2: (60, 1)},
    "sge": {1: (1,)},
    "lsf": {1: (60,), 2: (3600, 60)},
}


def seconds(system: str, text: str) -> int:
    """Times with days, or with three fields, mean the same everywhere; shorter ones are the system's own."""
    days, _, clock = text.rpartition("-")
    fields = [int(field) for field in clock.split(":")]
    units = _UNITS[3] if days else (_UNITS | _SHORT[system]).get(len(fields), ())
    if len(fields) > len(units):
        raise ValueError(f"{text} is no time to {system}; write hours:minutes:seconds")
    return 86400 * int(days or 0) + sum(field * unit for field, unit in zip(fields, units, strict=False))


def text(system: str, seconds: int) -> str:
    if system == "lsf":
        return "{}:{:02}".format(*divmod(math.ceil(seconds / 60), 60))
    days, seconds = divmod(seconds, 86400) if system == "slurm" else (0, seconds)
    return f"{days}-" * bool(days) + f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
