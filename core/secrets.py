"""Keeping configured tokens and keys out of everything that is stored, shown or logged."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

MASK = "[secret]"
MASK_IS_LEFT = f"{MASK} stands for one of your secrets, and would be saved in its place. Remove it."
# Shorter values, and the words that keyless local servers ask for, would mask ordinary text.
MIN_LENGTH = 8
_PLACEHOLDERS = {"lm-studio", "not-needed", "anything", "placeholder", "password"}
# PWD alone is the shell's folder.
_SECRET_NAME = re.compile(r"((^|_)(TOKEN|KEY|SECRET|PASSWORD|PASSWD|PASSPHRASE|PASS)|_PWD)$")


def is_secret_name(variable: str) -> bool:
    return bool(_SECRET_NAME.search(variable.upper()))


class Secrets:
    def __init__(self) -> None:
        self._values: tuple[str, ...] = ()

    def add(self, value: str) -> None:
        if len(value) >= MIN_LENGTH and value.lower() not in _PLACEHOLDERS:
            forms = {*self._values, value, quote(value, safe="")}
            self._values = tuple(sorted(forms, key=len, reverse=True))

    def discard(self, value: str) -> None:
        """Stop masking a value, such as a short-lived token that has been replaced."""
        self._values = tuple(v for v in self._values if v not in (value, quote(value, safe="")))

    def mask(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MASK)
        return text

    def would_be_lost(self, present: str, edited: str) -> bool:
        """Tell whether an edit of a text that was shown masked has a mask in a secret's place."""
        return MASK in edited and self.mask(present) != present

    def mask_all(self, data: Any) -> Any:
        """Mask every string inside JSON data."""
        if isinstance(data, str):
            return self.mask(data)
        if isinstance(data, dict):
            return {self.mask_all(key): self.mask_all(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [self.mask_all(item) for item in data]
        return data


def save_privately(path: Path, text: str) -> None:
    """Replace a file in one step. Only this user can ever read it."""
    from core import temporary  # It loads asyncio, which a search's own process has no use for.

    path = path.resolve()
    temporary.sweep(path.parent)  # A draft that a crash left holds secrets too.
    with temporary.replacing(path, 0o600) as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
