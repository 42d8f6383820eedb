"""Which Sayso this is."""

import platform
from functools import cache


def number() -> str:
    from importlib import metadata

    try:
        return metadata.version("sayso")
    except metadata.PackageNotFoundError:
        return "(a checkout that is not installed)"


@cache
def in_full() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"{number()}, Python {platform.python_version()}, {system}"
