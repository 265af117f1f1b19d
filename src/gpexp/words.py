"""Counts, lists and times as messages say them."""

from collections.abc import Sequence


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def listed(texts: Sequence[str], most: int = 8) -> str:
    """On one line, however many and whatever they hold."""
    shown = ", ".join(text if text.isprintable() and text else repr(text) for text in texts[:most])
    return shown + f" and {len(texts) - most:,} more" * (len(texts) > most)
