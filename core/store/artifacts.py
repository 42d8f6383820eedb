"""Files that Sayso keeps for itself: long output, pictures and files on their way to a chat.

These functions block, so call them in a thread or a transaction.
"""

import re
import secrets
from pathlib import Path

from core.secrets import Secrets


class Artifacts:
    def __init__(self, folder: Path, known_secrets: Secrets) -> None:
        self.folder = folder
        self._secrets = known_secrets

    def new(self) -> Path:
        """Return a path to write to. Its name is the ID in `artifact:ID`, and cannot be guessed."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder / secrets.token_hex(8)

    def save(self, content: str | bytes) -> Path:
        path = self.new()
        if isinstance(content, str):
            content = self._secrets.mask(content).encode(errors="replace")
        try:
            path.write_bytes(content)
        except OSError:
            path.unlink(missing_ok=True)  # A part of it would only fill the disk further.
            raise
        return path

    def find(self, artifact_id: str) -> Path | None:
        """Find an artifact's file. A slash and a name after the ID are ignored."""
        artifact_id = artifact_id.partition("/")[0]
        path = self.folder / artifact_id
        return path if re.fullmatch(r"[0-9a-f]{16}", artifact_id) and path.is_file() else None
