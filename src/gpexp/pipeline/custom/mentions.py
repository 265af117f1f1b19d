"""The files that a user's source names, for code that opens files where no watch can see it."""

import ast
import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gpexp.pipeline.custom.watch import matches

# They start processes, call compiled code, or open files in compiled code.
UNWATCHED = frozenset(
    {"subprocess", "multiprocessing", "concurrent", "joblib", "ctypes", "cffi"}
    | {"h5py", "netCDF4", "xarray", "tables", "pyarrow", "polars", "duckdb", "cv2", "torch"}
)
_FIELD = re.compile(r"\{[^{}]*\}|%\d*[ds]")
_FILE_NAME = re.compile(r"[^\n]*\w[^\n]*\.[A-Za-z]\w{0,7}")  # more than a wildcard, and a suffix
_WRITER = re.compile(r"save\w*|to_(csv|netcdf|latex|json|pickle|parquet|excel)")


def mentioned(sources: Iterable[str]) -> set[str]:
    """From the working directory, the source's folder, or a folder that it names. A field is a wildcard."""
    found = set()
    for source in sources:
        with suppress(SyntaxError, ValueError):
            texts = {*_texts(ast.parse(Path(source).read_bytes()))}
            texts |= {word for text in texts for word in re.split(r"""[\s'"]+""", text)}
            starts = {"", os.path.dirname(source)}
            named = (os.path.join(start, text) for start in starts for text in texts if text.strip("./"))
            folders = starts | {*filter(os.path.isdir, named)}
            for name in filter(_FILE_NAME.fullmatch, texts):
                for folder in folders:
                    found |= matches(os.path.join(glob.escape(folder), name.replace("**", "*")))
    return {path for path in found if os.path.isfile(path) and Path(path).parts[0] != "results"}


def _texts(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.If(ast.Compare(ast.Name("__name__"))) | ast.Expr(ast.Constant()):
            pass  # a script's own part, or a docstring
        case ast.Call(ast.Attribute(attr=name)) if _WRITER.fullmatch(name):
            pass  # an output
        case ast.Constant(str(text)):
            yield _FIELD.sub("*", text)
        case ast.JoinedStr(parts):
            yield "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in parts)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _texts(child)
