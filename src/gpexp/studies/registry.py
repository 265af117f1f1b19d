"""The table of the kinds of study. Each is a folder beside this file."""

from importlib import import_module

from gpexp.studies.kind import Kind

_FOLDERS = (
    "learning_curves",
    "designs",
    "orthant",
    "classification",
    "ground_truth",
    "evidence",
)

KINDS: dict[str, Kind] = {name: import_module(f"gpexp.studies.{name}.definition").KIND for name in _FOLDERS}
