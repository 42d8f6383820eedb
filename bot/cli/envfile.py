"""Where settings come from: the environment, then `./.env`, then `$SAYSO_HOME/.env`."""

import os
from pathlib import Path

from dotenv import dotenv_values

from core.settings import HOME, Settings


def load() -> Settings:
    values = read(Path(".env")) | dict(os.environ)
    return Settings(read(Settings(values)[HOME] / ".env") | values)


def read(path: Path) -> dict[str, str]:
    values = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    return {name.upper(): value for name, value in values.items() if value}
