import os
from pathlib import Path

import pytest

from core.errors import UserError
from core.files import envfile

PLAIN = "SAYSO_MODEL=ollama:qwen3\nOPENAI_API_KEY=a$b${HOME}#c\n"
VALUES = {"SAYSO_MODEL": "ollama:qwen3", "OPENAI_API_KEY": "a$b${HOME}#c"}


@pytest.fixture
def file(tmp_path):
    return tmp_path / ".env"


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN.encode(),
        PLAIN.encode("utf-8-sig"),
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        PLAIN.encode("utf-16-be"),
        PLAIN.replace("\n", "\r").encode(),
        f"# caf\u00e9\n{PLAIN}".encode("cp1252"),
        b"\n export sayso_model = 'ollama:qwen3' # mine\n\tOPENAI_API_KEY=\"a$b${HOME}#c\"  ",
        f"SAYSO_MODEL=old\nSAYSO_OWNERS=\nSAYSO_MEMBERS= # later\n{PLAIN}".encode(),
        PLAIN.replace("ollama:qwen3", "\u201collama:qwen3\u201d").encode(),
    ],
)
def test_a_file_is_read_as_people_save_it(file, saved):
    file.write_bytes(saved)
    assert envfile.read(file) == VALUES


@pytest.mark.parametrize(
    "line", ["KEY sk-hush", "KEY: sk-hush", "sk-hush", 'KEY="sk-hush', "=hush"]
)
def test_a_malformed_line_is_named_and_not_shown(file, line):
    file.write_text(f"A=1\n\n# note\n\n{line}\nB=2\n")
    with pytest.raises(UserError, match=f"Line 5 of {file} is not written as NAME=value") as error:
        envfile.read(file)
    assert "hush" not in str(error.value)


@pytest.mark.parametrize("saved", [b"\x89PNG\0\0\0\1\2", b"A=1\n" * 300_000], ids=["binary", "big"])
def test_what_is_no_settings_file_is_refused(file, saved):
    file.write_bytes(saved)
    with pytest.raises(UserError, match="must be a text file"):
        envfile.read(file)


def test_the_environment_comes_first_then_this_folder_then_the_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SAYSO_HOME", raising=False)
    monkeypatch.setenv("A", "environment")
    monkeypatch.setenv("C", "")
    Path("home").mkdir()
    Path(".env").write_text("SAYSO_HOME=home\nA=folder\nB=folder\nC=\n")
    Path("home/.env").write_text("A=home\nB=home\nC=home\n")
    before = dict(os.environ)
    values = envfile.load().values
    assert [values[name] for name in "ABC"] == ["environment", "folder", "home"]
    assert os.environ == before


def test_a_virtualenv_called_env_is_passed_over(file):
    file.mkdir()
    assert envfile.read(file) == {}


def test_saving_keeps_the_rest_and_is_private(file):
    file.write_text("# Mine\n\nexport a = 'x # y' # why\nB=gone\nC=kept", "utf-16")
    awkward = "it's \\ a #1 $X"
    envfile.save(file, {"A": "new", "B": "", "D": awkward, "E": ""})
    assert file.read_text().startswith("# Mine\n\nexport A=new # why\nB=\nC=kept\nD=")
    assert envfile.read(file) == {"A": "new", "C": "kept", "D": awkward}
    assert file.stat().st_mode & 0o777 == 0o600
    assert list(file.parent.iterdir()) == [file]
