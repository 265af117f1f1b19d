"""Pickles that outlast a move of the source.

A new pickle names only `gpexp._blank`, with a format and the bare name of a class, beside plain state. Those
of earlier releases name modules that are gone, and are sent to migration.py.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, SupportsIndex

FORMAT = 1
_HOMES = (
    "kernels.algebra",
    "kernels.standard",
    "kernels.adapters",
    "estimators.classes",
    "estimators.drop_in",
)
_GONE = ("gpexp.classification", "gpexp.gram", "gpexp.kernel_algebra")


def is_own(value: object) -> bool:
    """Whether it is of one of gpexp's classes, and not of a subclass."""
    return type(value).__module__.startswith("gpexp.")


class Pickled:
    """The names of such a class and of its attributes are part of the format."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        reduced: Any = super().__reduce_ex__(2)  # from which on it is made by __new__
        if not is_own(self):
            return reduced
        kind, *arguments = reduced[1]
        return _blank, (FORMAT, kind.__name__, *arguments), *reduced[2:]


def _blank(version: int, name: str, *arguments: Any) -> Any:
    """An object that awaits its state."""
    if version > FORMAT:
        raise ValueError(
            f"this pickle has format {version}, and this gpexp reads up to {FORMAT}; upgrade gpexp"
        )
    modules = (import_module(f"gpexp.{home}") for home in _HOMES)
    kind = next(getattr(module, name) for module in modules if hasattr(module, name))
    return kind.__new__(kind, *arguments)


_blank.__module__ = "gpexp"


def former_class(name: str) -> Any:
    """The `__getattr__` of a module in which an old pickle looks for a class."""
    if not name[0].isupper():
        raise AttributeError(name)
    return getattr(import_module("gpexp.migration"), name)


class _GoneModules:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_gone = ".".join(name.split(".")[:2]) in _GONE
        return ModuleSpec(name, self, is_package=True) if is_gone else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """As usual."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = former_class


sys.meta_path.insert(0, _GoneModules())
