import os
import shutil
import subprocess

import pytest

from tests.world import ROOT

# Stands in for an interpreter. It notes each installation, and fails where it is told to.
PYTHON = """#!/bin/sh
case "$*" in
  *$FAILS*) exit 1 ;;
  *"-m venv"*) mkdir -p .venv/bin && cp "$0" .venv/bin/python ;;
  *"pip install"*) for last; do :; done; echo "$last" >>installs ;;
  *print*) echo 3.12 ;;
esac
"""


@pytest.fixture
def install(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("pyproject.toml", "constraints.txt", "installs"):
        (tmp_path / name).touch()
    python = tmp_path / "python"
    python.write_text(PYTHON)
    python.chmod(0o755)

    def install(*arguments, fails="nothing"):
        env = {"PATH": os.environ["PATH"], "PYTHON": str(python), "FAILS": fails}
        command = [tmp_path / "scripts/install", *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    return install


@pytest.mark.parametrize(
    ("fails", "message"),
    [
        ("version_info <", "is not Python 3.11 or later"),
        ("import ensurepip", "sudo apt install python3.12-venv"),
        ("pip install", "The installation failed"),
    ],
)
def test_what_stops_an_installation_is_explained(install, tmp_path, fails, message):
    ran = install(fails=fails)
    assert ran.returncode == 1 and message in ran.stderr
    assert install().returncode == 0
    assert (tmp_path / "installs").read_text() == ".\n"


def test_it_installs_again_only_when_something_is_new(install, tmp_path):
    for arguments in ([], [], ["test"], ["test"], []):
        assert install(*arguments).stdout == ""
    (tmp_path / "constraints.txt").write_text("typer==1")
    install()
    assert (tmp_path / "installs").read_text().split() == [".", ".[test]", "."]
