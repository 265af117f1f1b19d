"""The config's `style`: matplotlib styles for the figures, by name or from files."""

import codecs
import json
import logging
from collections.abc import Sequence
from logging.handlers import BufferingHandler
from pathlib import Path

from gpexp.pipeline.planning.fingerprint import digest
from gpexp.studies.common.keys import list_of, suggest, text

STYLE = list_of(text("the name of a matplotlib style, or the path of a style file", ".+"))


def checked(styles: Sequence[str]) -> list[str]:
    try:
        return [_checked(style) for style in styles]
    except (OSError, ValueError) as error:
        raise ValueError(f"style: {error}") from None


def _checked(style: str) -> str:
    import matplotlib.style  # only for a config that has a style

    names = ["default", *(name for name in matplotlib.style.available if not name.startswith("_"))]
    if style in names:
        return style
    if not (path := Path(style).expanduser()).is_file():
        raise ValueError(f"{style!r} is neither a file nor a style of matplotlib's; {suggest(style, names)}")
    if path.read_bytes().startswith(codecs.BOM_UTF8):
        raise ValueError(
            f"{style} starts with a byte-order mark, which matplotlib cannot read; save it without"
        )
    # Matplotlib only logs a line that it cannot use, and goes on without it.
    logger, complaints = logging.getLogger("matplotlib"), BufferingHandler(capacity=10**6)
    complaints.setLevel(logging.WARNING)
    logger.addHandler(complaints)
    try:
        matplotlib.rc_params_from_file(path, use_default_template=False)
    except UnicodeDecodeError:
        raise ValueError(f"{style} is not UTF-8 text") from None
    finally:
        logger.removeHandler(complaints)
    if complaints.buffer:
        raise ValueError(complaints.buffer[0].getMessage().strip().splitlines()[0])
    return str(path)


def recipe(styles: Sequence[str]) -> str:
    """It changes when a file is edited, and so makes the figures stale."""
    contents = [Path(style).read_bytes() for style in styles if Path(style).is_file()]
    return json.dumps({"style": list(styles), "files": digest(repr(contents))})
