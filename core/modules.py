"""Finding the modules of a package, so that adding a feature means adding one file."""

import importlib
import pkgutil
from types import ModuleType


def modules_in(package: str) -> list[ModuleType]:
    """Import every module directly inside a package, in a stable order."""
    names = sorted(m.name for m in pkgutil.iter_modules(importlib.import_module(package).__path__))
    return [importlib.import_module(f"{package}.{name}") for name in names]
