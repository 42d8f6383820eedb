"""Finding the modules of a package, so that adding a feature means adding one file."""

import importlib
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


def modules_in(package: str) -> list[ModuleType]:
    """Import every module directly inside a package, in a stable order."""
    names = sorted(m.name for m in pkgutil.iter_modules(importlib.import_module(package).__path__))
    return [importlib.import_module(f"{package}.{name}") for name in names]


@contextmanager
def without(name: str) -> Iterator[None]:
    """A library imported in this block finds one of its optional modules missing, and so does not
    load it. Others can import that module afterwards."""
    hidden = name not in sys.modules
    if hidden:
        sys.modules[name] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hidden:
            del sys.modules[name]
