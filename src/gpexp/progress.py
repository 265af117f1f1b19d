"""A progress bar with the time left, on standard error."""

from typing import Any, TextIO

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"


def bar(label: str, total: float, *, file: TextIO | None = None, **options: Any) -> Any:
    """It appears only if the work lasts, and is erased when it is closed."""
    from tqdm import tqdm  # most calls show none

    return tqdm(
        desc=label,
        total=total,
        file=file,
        bar_format=_FORMAT,
        leave=False,
        delay=0.5,
        miniters=0,
        smoothing=0,
        dynamic_ncols=True,
        **options,
    )
