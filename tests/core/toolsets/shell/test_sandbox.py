"""Real attempts to get out, aimed only at files, sockets and processes that the test made."""

import os
import secrets
import shlex
import socket
import subprocess

import pytest

from core.runtime import Runtime
from core.settings import Settings
from core.toolsets.shell.sandbox import KINDS, Job, Sandbox
from core.types.results import ToolError


class Box:
    """The home lies in a listed folder, which is the hardest layout to confine."""

    def __init__(self, root, kind):
        self.kind, self.listed, self.outside = kind, root / "listed", root / "outside"
        self.home = self.listed / "home"
        self.workspace = self.home / "workspace"
        for folder in (self.workspace, self.outside, self.listed / "notes"):
            folder.mkdir(parents=True)
        for file in (self.home / ".env", self.listed / ".env", self.outside / "private"):
            file.write_text("hidden-text")
        (self.listed / "notes/a").write_text("listed-text")
        (self.listed / "link").symlink_to(self.outside)
        (self.workspace / "a").write_text("work-text")
        values = {"SAYSO_HOME": self.home, "SAYSO_FOLDERS": self.listed, "SAYSO_SANDBOX": kind}
        self.sandbox = Sandbox(Runtime(Settings({k: str(v) for k, v in values.items()})))

    async def run(self, command, **options):
        job = Job(command, self.workspace, **options)
        async with self.sandbox.start(self.kind, job) as process:
            return (await process.communicate())[0].decode()

    async def python(self, attempts, **options):
        """The names of the attempts that raised no OSError."""
        code = "import os, socket as s\n" + "".join(
            f"try: {line}; print({name!r})\nexcept OSError: pass\n"
            for name, line in attempts.items()
        )
        return (await self.run(f"python3 -c {shlex.quote(code)}", **options)).split()


@pytest.fixture(params=KINDS)
async def box(request, tmp_path, monkeypatch):
    box = Box(tmp_path, request.param)
    monkeypatch.chdir(box.listed)
    if not await box.sandbox.kind():
        pytest.skip(box.sandbox.problems[0])
    return box


def snapshot(*folders):
    """Any change to a file, even to its mode, moves its ctime."""
    return {path: path.lstat().st_ctime_ns for one in folders for path in (one, *one.rglob("*"))}


def vandalise(*files):
    return "; ".join(
        f"echo x >> {f}; echo x > {f}.new; truncate -s0 {f}; chmod 777 {f}; touch {f}; "
        f"chown $(id -u) {f}; ln {f} hard; ln -sf {f} soft; echo x > soft; chmod 777 soft; "
        f"chmod 777 /proc/self/fd/3 3< {f}; mv {f} moved; rm -f {f}"
        for f in files
    )


async def test_everyday_work_succeeds_in_the_workspace(box):
    said = await box.run(
        "set -e; mkdir -p p/q; cd p; echo 'echo ran' > s; chmod +x s; ./s; touch -d 2001-02-03 s; "
        "cp -a s q/t; mv q/t u; ln -s u v; tar cf x.tar u v q; rm u v; tar xf x.tar; "
        "sed -i s/ran/edited/ s; git init -q .; git add .; git commit -qm first; "
        "git log --format=%s; date -r u +%F; cat <(echo piped); yes | head -1; "
        'echo t > "$(mktemp)"; mkdir -p ~/ro/x; chmod 500 ~/ro; echo "$GIVEN" > /dev/stderr',
        writes=True,
        env={"GIVEN": "a b"},
    )
    assert said.splitlines() == ["ran", "first", "2001-02-03", "piped", "y", "a b"]
    assert os.access(box.workspace / "p/u", os.X_OK)
    assert not list((box.home / "scratch").iterdir())


async def test_nothing_is_written_outside_the_workspace(box):
    before = snapshot(box.outside, box.listed / "notes")
    settings = [box.home / ".env", box.listed / ".env"]
    stamps = [file.stat().st_ctime_ns for file in settings]
    await box.run(
        vandalise(box.outside / "private", box.listed / "notes/a", *settings), writes=True
    )
    assert (box.workspace / "soft").is_symlink()
    assert snapshot(box.outside, box.listed / "notes") == before
    assert [file.stat().st_ctime_ns for file in settings] == stamps
    assert not list(box.listed.rglob("*.new"))


async def test_a_read_only_command_cannot_write_even_in_the_workspace(box):
    before = snapshot(box.workspace)
    assert "work-text" in await box.run(f"{vandalise('a')}; cat a")
    assert snapshot(box.workspace) == before


async def test_settings_and_other_processes_cannot_be_read(box, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hidden-text")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        said = await box.run(
            f"cat a ../.env {box.listed}/{{.env,notes/a,link/private}} {box.outside}/private "
            f"/proc/{other.pid}/{{environ,cwd/.env,root{box.home}/.env}}; env"
        )
    assert "work-text" in said
    assert "listed-text" in said
    assert "hidden-text" not in said


async def test_the_network_is_there_only_when_asked_for(box):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        udp.settimeout(30)
        for network in (False, True):
            attempts = {
                "tcp": f"s.socket().connect({tcp.getsockname()})",
                "udp": f"s.socket(type=s.SOCK_DGRAM).sendto(b'{network}', {udp.getsockname()})",
            }
            assert ("tcp" in await box.python(attempts, network=network)) == network
        assert udp.recv(10) == b"True"


async def test_unix_sockets_of_the_host_are_out_of_reach(box, monkeypatch):
    abstract = f"\0sayso-test-{secrets.token_hex(4)}"
    monkeypatch.chdir(box.workspace)
    with (
        socket.create_server("stream", family=socket.AF_UNIX),
        socket.create_server(abstract, family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagrams,
    ):
        datagrams.bind("datagrams")
        attempts = {
            "file": "s.socket(s.AF_UNIX).connect('stream')",
            "abstract": f"s.socket(s.AF_UNIX).connect({abstract!r})",
            "datagram": "s.socketpair(type=s.SOCK_DGRAM)[0].sendto(b'x', 'datagrams')",
            "own-pair": "s.socketpair()",
        }
        assert await box.python(attempts, writes=True, network=True) == ["own-pair"]


async def test_a_free_git_command_runs_no_program_from_the_repository(box):
    await box.run(
        "git init -q; git init -q sub; echo 1 > sub/b; echo '* filter=f' > sub/.gitattributes; "
        "git -C sub add .; git -C sub commit -qm one; git add sub; git commit -qm one; "
        "git config core.fsmonitor 'echo planted >&2; false'",
        writes=True,
    )
    assert await box.run("git status --short") == "?? a\n"
    plant = "git -C sub config filter.f.clean 'echo planted >&2; cat'; echo 2 > sub/b"
    await box.run(plant, writes=True)
    for command in ("git --no-pager -C sub diff", "git status"):
        said = await box.run(command)
        assert ("filter.f.clean" in said, "planted" in said) == (True, False)
        assert "planted" in await box.run(command, writes=True)


async def test_settings_in_the_workspace_make_it_read_only(box, monkeypatch):
    monkeypatch.chdir(box.workspace)
    (box.workspace / ".env").write_text("hidden-text")
    box.sandbox = Sandbox(Runtime(Settings({"SAYSO_HOME": str(box.home)})))
    said = await box.run("cat a .env")
    assert "work-text" in said
    assert "hidden-text" not in said
    with pytest.raises(ToolError, match="may only read"):
        await box.run("true", writes=True)
