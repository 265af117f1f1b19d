"""Progress bars with the time left, on standard error.

A long loop goes through `steps`. That does nothing unless a caller further up is `showing` progress, so no
function in between has to pass a flag on.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} left"
_BARS: ContextVar[ExitStack | None] = ContextVar("bars", default=None)


@contextmanager
def showing(progress: bool) -> Iterator[None]:
    """If not asked to, it leaves the choice to any caller further up."""
    if progress not in (True, False):
        raise TypeError(f"progress must be True or False, not {progress!r}")
    with ExitStack() as bars:  # which an error would otherwise leave on the screen
        if progress:
            bars.callback(_BARS.reset, _BARS.set(bars))
        yield


def steps(label: str, items: Collection[_Item]) -> Iterable[_Item]:
    bars = _BARS.get()
    return items if bars is None else bars.enter_context(bar(label, len(items), iterable=items))


def bar(label: str, total: float, **options: Any) -> Any:
    """It is erased when it is closed."""
    from tqdm import tqdm  # most calls show none

    look = {"bar_format": _FORMAT, "leave": False, "miniters": 0, "smoothing": 0, "dynamic_ncols": True}
    return tqdm(desc=label, total=total, **look | options)
