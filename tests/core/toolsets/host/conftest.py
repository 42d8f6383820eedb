import pytest


class Programs:
    """The only folder on PATH. Its programs note how they were called."""

    def __init__(self, folder):
        self.folder = folder
        self._log = folder / "calls"
        folder.mkdir()
        self._log.touch()

    def add(self, name, script=""):
        path = self.folder / name
        path.write_text(f'#!/bin/sh\necho "{name} $*" >> "{self._log}"\n{script}\n')
        path.chmod(0o755)

    @property
    def calls(self):
        return self._log.read_text().splitlines()


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """A headless host on which no real program can be found."""
    fakes = Programs(tmp_path / "bin")
    monkeypatch.setenv("PATH", str(fakes.folder))
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_ID", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    return fakes


@pytest.fixture
async def host(start):
    return await start(SAYSO_HOST_TOOLS="true")
