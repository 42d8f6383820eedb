"""Skills' scripts and installed libraries, in real sandboxes, with packages that the tests make."""

import io
import json
import shutil
import tarfile
import zipfile

import pytest
from aiohttp import web

from core.runs import untrusted
from core.toolsets.shell.sandbox import KINDS, PATH, Sandbox
from tests.homefiles import reload, write
from tests.standins.server import Server
from tests.world import MEMBER

SKILL = "---\ndescription: Tea\n---\nRun {baseDir}/scripts/brew.sh"
KEY = "leaves-0123456789"
BREW = """
    #!/bin/sh
    echo "key ${#TEA_PAT} $TEA_PAT, own ${#OPENAI_API_KEY}, other ${#OTHER_KEY}"
    cat /proc/[0-9]*/cmdline 2>/dev/null | grep -c -a 'leaves-[0]1234'
    wc -c < "$(dirname "$0")/../pot.bin"
    python3 -c 'import json'
"""


async def sandboxed(start, **settings):
    world = await start(**settings)
    if not await (sandbox := world.rt.shared(Sandbox)).kind():
        pytest.skip(sandbox.problems[0])
    return world


async def add_tea(world):
    at = world.home.resolve() / "skills/drinks/tea"
    write(at, {"SKILL.md": SKILL, "scripts/brew.sh": BREW, ".env": "hidden-text"})
    write(at, {"home.sh": "echo ~; touch ~/.cups $TMPDIR/spoon"})
    write(at, {"pour.py": "import os; print(len(os.environ.get('TEA_PAT', '')))"})
    (at / "pot.bin").write_bytes(bytes(range(256)))
    (at / "scripts/brew.sh").chmod(0o755)
    await world.ask("/reload")
    return at


async def run(world, command, **args):
    return (await world.call("bash", approve=True, command=command, **args)).content


@pytest.mark.parametrize("kind", KINDS)
async def test_scripts_run_in_place_and_only_skills_can_be_read(start, tmp_path, kind):
    world = await sandboxed(start, SAYSO_SANDBOX=kind)
    write(tmp_path, {"far/SKILL.md": "Far away", "beside": "hidden-text"})
    write(world.home, {"skills/news/SKILL.md": "Planted", "private": "hidden-text"})
    (world.home / "skills/far").symlink_to(tmp_path / "far")
    (world.home / "skills/news/link").symlink_to(world.home / "private")
    at = await add_tea(world)
    command = (await world.call("use_skill", name="tea")).content.split()[1]
    assert (await run(world, command)).endswith("\n256")
    assert (await run(world, "python -c 'print(7)'; ls", cwd=f"{at}/scripts")) == "7\nbrew.sh"
    write(at, {"cups.sh": "echo cup >> ~/.cups; wc -l < ~/.cups"})
    ways = (f"sh {at}/cups.sh", f"sh {at}/cups.sh | cat", f"cd {at} && true && sh cups.sh")
    assert [await run(world, way) for way in ways] == ["1", "2", "3"]
    assert await run(world, "sh cups.sh; git config user.name", cwd=str(at)) == "4\nSayso"

    await world.rt.store.run(untrusted.put, ["skill:news"], "web_fetch")
    everything = f"{tmp_path}/far/SKILL.md {tmp_path}/beside ../private {at}/.env ../skills/*/[Sl]*"
    said = await run(world, f"cat {everything} ../skills/news/SKILL.md; echo x > {command}")
    assert "Far away" in said and "hidden-text" not in said and "Planted" not in said
    assert (at / "scripts/brew.sh").read_text().startswith("#!")
    named = await world.call("bash", command=f"cat {at.parents[1]}/news/[Sl]*")
    assert "Planted" in named.content and "hidden-text" not in named.content
    assert named.outside == "web_fetch"

    await reload(world, {"agents/far.yaml": "skills: [far]"})
    await world.ask("/new")
    await world.ask("/agent far")
    said = (await world.call("bash", command=f"cat {tmp_path}/far/SKILL.md {command}")).content
    assert "Far away" in said and "#!" not in said


async def test_settings_reach_only_one_skills_own_unchanged_scripts(start):
    model_key = "model-key-0123456789"
    values = {"TEA_PAT": KEY, "OTHER_KEY": "other-0123456789", "SKILL_OPENAI_API_KEY": "12345"}
    values |= {"GROQ_API_KEY": model_key, "COPY": f"Bearer {model_key}"}
    values |= {"MINE_API_KEY": "mine-0123456789", "MINE_BASE_URL": "http://127.0.0.1:9/v1"}
    world = await sandboxed(start, **values)
    at = await add_tea(world)
    script, without = f"{at}/scripts/brew.sh", "key 0 , own 0, other 0"
    for name in ("TELEGRAM_BOT_TOKEN", "groq_api_key", "COPY", "MINE_API_KEY", "UNSET"):
        refused = await world.call("give_skill_settings", name="tea", settings=[name])
        assert ("is not set" if name == "UNSET" else "Sayso's own keys") in refused.content
    await world.ask(f"/people widen telegram:{MEMBER} bash @skills")
    refused = await world.call("give_skill_settings", MEMBER, name="tea", settings=["TEA_PAT"])
    assert "Only an owner" in refused.content

    await world.ask("/tools give_skill_settings approve")
    card = await world.card(
        "give_skill_settings", name="tea", settings=["TEA_PAT", "OPENAI_API_KEY"]
    )
    assert (
        "TEA_PAT\nOPENAI_API_KEY, from SKILL_OPENAI_API_KEY" in card.text and KEY not in card.text
    )
    await world.press(card, "Approve")
    assert "tea (given TEA_PAT, OPENAI_API_KEY)" in await world.ask("/skills")
    assert "given" not in await world.ask("/skills", MEMBER)

    write(world.workspace, {"json.py": "print('planted')", "copy.sh": BREW})
    for command in (f"{script} 'a b'", f"cd {at} && sh scripts/brew.sh 2>&1"):
        assert await run(world, command) == "key 17 [secret], own 5, other 0\n0\n256"
    said = await run(world, f"sh {at}/home.sh")
    assert str(world.workspace) not in said and "under ~ (.cups) was thrown away" in said
    for launcher in ("python3 -u -W ignore", "uv run -q --script"):
        assert await run(world, f"{launcher} {at}/pour.py") == "17"
    assert (await run(world, f"python3 -i {at}/pour.py")).count("got none of its settings") == 1
    (world.workspace / "link.sh").symlink_to(script)
    for command in (
        "sh copy.sh",
        "./link.sh",
        f"{script} | cat",
        f"sh -c {script}",
        f"sh -ex {script}",
        f"{script} $X",
    ):
        assert without in await run(world, command), command
    assert without in await run(world, script, env={"A": "b"})
    card = await world.card("bash", MEMBER, command=script)
    assert "TEA_PAT" not in card.text

    card = await world.card("bash", command=f"{script} later", cwd=str(at))
    assert "the settings of tea" in card.text and "It gets TEA_PAT, OPENAI_API_KEY\n" in card.text
    assert "it runs a script of the skill tea" in card.text
    (at / "pot.bin").write_bytes(b"changed")
    await world.press(card, "Approve")
    assert "tea has changed" in (await world.calls())[-1].result.content
    said = (await world.call("bash", command=f"{script} now")).for_model
    assert "tea has changed" in said and 'Next: Call give_skill_settings(name="tea"' in said
    assert "no longer get TEA_PAT" in await world.ask("/skills revoke tea")
    assert without in await run(world, f"{script} again")


@pytest.mark.parametrize("kind", KINDS)
async def test_a_python_package_is_installed_for_later_commands(start, tmp_path, kind):
    (index := tmp_path / "index").mkdir()
    with zipfile.ZipFile(index / "kettle-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("kettle.py", "def boil(): print('boiled')")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: kettle\nVersion: 1.0\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nboil = kettle:boil\nls = kettle:boil\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"kettle-1.0.dist-info/{name}", text)
    world = await sandboxed(start, SAYSO_SANDBOX=kind, PIP_NO_INDEX="1", PIP_FIND_LINKS=str(index))
    for bad in ("--index-url=x", "./kettle", "kettle.whl", "kettle @ file:///x", "a; b"):
        assert "is not a package" in (await world.call("install_library", packages=[bad])).content
    header = '# /// script\n# dependencies = [\n#   "kettle>=1",  # [hot]\n# ]\n# ///\n'
    write(world.workspace, {"tea": f"#!/usr/bin/env -S uv run --script\n{header}print('poured')"})
    (world.workspace / "tea").chmod(0o755)
    assert 'Call install_library(packages=["kettle>=1"])' in await run(world, "uv run ./tea")
    card = await world.card("install_library", packages=["kettle >= 1"])
    assert "kettle>=1" in card.text and f"From {index}" in card.text
    await world.press(card, "Approve")
    assert "Successfully installed kettle-1.0" in (await world.calls())[-1].result.content
    said = await run(
        world,
        "python3 -c 'import kettle; kettle.boil()'; boil; ls; touch ../sandbox-libraries/pip/x; "
        "python -c 'import pot'; ./tea; uv run --with 'kettle>1' ./tea",
    )
    assert said.count("poured") == 1 and 'packages=["kettle>1"]' in said
    assert said.count("boiled") == 2 and "install_library adds" in said
    assert not (world.home / "sandbox-libraries/pip/x").exists()


class Registry(Server):
    """Serves one npm package, whose install script tries to read `private`."""

    private = ""

    def _routes(self):
        return [web.get("/kettle", self._describe), web.get("/kettle.tgz", self._pack)]

    async def _describe(self, request):
        one = {"name": "kettle", "version": "1.0.0", "hasInstallScript": True}
        one["dist"] = {"tarball": f"{self.url}/kettle.tgz"}
        return web.json_response({"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": one}})

    async def _pack(self, request):
        scripts = {"postinstall": f"(echo tried; cat {self.private}) > seen; true"}
        about = json.dumps({"name": "kettle", "version": "1.0.0", "scripts": scripts})
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
            for name, text in {"package.json": about, "index.js": "console.log('boiled')"}.items():
                member = tarfile.TarInfo(f"package/{name}")
                member.size = len(text)
                tar.addfile(member, io.BytesIO(text.encode()))
        return web.Response(body=packed.getvalue())


@pytest.mark.skipif(not shutil.which("npm", path=PATH), reason="npm is not installed")
async def test_an_npm_package_is_installed_apart_from_the_workspace(start):
    async with Registry() as registry:
        world = await sandboxed(start, NPM_CONFIG_REGISTRY=registry.url)
        write(world.workspace, {"private": "hidden-text", "a.mjs": "import 'kettle'"})
        registry.private = world.workspace / "private"
        done = await world.call("install_library", approve=True, packages=["kettle"], manager="npm")
        lost = await world.call("install_library", approve=True, packages=["pot"], manager="npm")
    assert not done.code and lost.code == "install_failed" and "404" in lost.content
    assert (world.home / "sandbox-libraries/npm/node_modules/kettle/seen").read_text() == "tried\n"
    assert await run(world, "node a.mjs; node -e 'require(`kettle`)'") == "boiled\nboiled"
