"""The one list of chat platforms: each folder of `bot` that has a `platform.py`."""

import importlib
from pathlib import Path

import bot
from bot.platform import Platform
from core.chat import ids

_FOUND = {file.parent.name for root in bot.__path__ for file in Path(root).glob("*/platform.py")}
MODULES = sorted(
    (importlib.import_module(f"bot.{folder}.platform") for folder in sorted(_FOUND)),
    key=lambda module: module.PLATFORM.rank,
)
PLATFORMS: dict[str, Platform] = {module.PLATFORM.name: module.PLATFORM for module in MODULES}
ids.FORMATS.update({name: platform.ids for name, platform in PLATFORMS.items()})
