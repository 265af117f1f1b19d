"""Figure → files."""

import hashlib
import io
import json
import os
import zlib
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from gpexp.io.atomic import replacing

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": "medium",
    "axes.titley": 1.0,  # or each drawing measures the ticks again, to place the title above them
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
}
# Whatever the style says: labels are not LaTeX, and each figure brings its own layout.
_FIXED: dict[Any, Any] = dict.fromkeys(
    ("text.usetex", "figure.autolayout", "figure.constrained_layout.use"), False
)
# Without dates or versions, so that the same numbers give the same bytes.
FORMATS = {
    ".png": {"Software": None},
    ".pdf": dict.fromkeys(("Creator", "Producer", "CreationDate")),
    ".svg": dict.fromkeys(("Creator", "Date")),
}
_PNG_END = 12  # bytes of the chunk that ends every PNG


def styles_in(recipe: str) -> list[str]:
    """The config's `style`, as a run has recorded it."""
    return json.loads(Path(recipe).read_text())["style"]


def save_figure(
    draw: Callable[[], Figure], *paths: Path, styles: Sequence[str] = (), signed: bool = False
) -> None:
    """Drawn in these styles on top of the project's, whatever the user's matplotlibrc says.

    A stream without a suffix gets a PNG. A `signed` PNG holds its own checksum, for `unclaimed`.
    """
    with matplotlib.style.context(["default", STYLE, *styles, _FIXED]):
        figure = draw()
        # With an engine, even the placeholder "none", each savefig would draw the figure twice.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        for path in paths:
            suffix, buffer = path.suffix.lower() or ".png", io.BytesIO()
            figure.savefig(buffer, format=suffix[1:], metadata=FORMATS[suffix])
            content = buffer.getvalue()
            if signed and suffix == ".png":
                content = content[:-_PNG_END] + _signature(content) + content[-_PNG_END:]
            with replacing(path) as temporary:
                temporary.write_bytes(content)


def unclaimed(path: Path) -> Path:
    """The first of curve.png, curve-2.png, … that is free, or is a signed figure that nobody has changed."""
    names = (path.with_stem(f"{path.stem}-{k}") if k > 1 else path for k in count(1))
    return next(name for name in names if not os.path.lexists(name) or _is_signed(name))


def _signature(png: bytes) -> bytes:
    """A chunk of text."""
    text = b"gpexp\0" + hashlib.sha256(png).hexdigest().encode()
    return len(text).to_bytes(4) + b"tEXt" + text + zlib.crc32(b"tEXt" + text).to_bytes(4)


def _is_signed(path: Path) -> bool:
    """A link is the user's doing, wherever it leads."""
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK | os.W_OK):
        return False
    content, start = path.read_bytes(), -_PNG_END - len(_signature(b""))
    return content[start:-_PNG_END] == _signature(content[:start] + content[-_PNG_END:])
