import os
import re

from bot.cli.commands.setup import _allow_edits
from core.runs.hooks import Hooks
from core.tools.registry import Registry
from core.tools.tool import tool
from core.toolsets.files import disk, history
from core.types.input import Input
from core.types.policy import LOCAL_CHANGE
from tests.core.toolsets.agents.test_agents import family
from tests.core.toolsets.files.test_disk import tree
from tests.core.toolsets.files.test_reading import put
from tests.standins import ToolCall
from tests.world import MEMBER

PATCH = """*** Begin Patch
*** Add File: new/deep/a.txt
+fresh
*** Update File: run.sh
*** Move to: bin/run.sh
@@
-echo old
+echo new
*** Delete File: junk
*** End Patch"""


def edit(path, old, new):
    return {"path": path, "edits": [{"old": old, "new": new}]}


async def outcome(world, card):
    await world.press(card, "Approve")
    return (await world.calls())[-1].result


async def test_a_write_shows_its_diff_and_keeps_the_files_form(world):
    put(world, {"a.txt": "\ufeffone\r\ntwo\r\n".encode("utf-16-le"), "old": b"caf\xe9\n"})
    (file := world.workspace / "a.txt").chmod(0o751)
    write = {"path": "a.txt", "content": "one\n2\n"}
    assert (await world.call("write_file", **write)).code == "file_exists"
    assert (await world.call("write_file", **write, revision="stale")).code == "write_conflict"

    read = (await world.call("read_file", path="a.txt")).content
    card = await world.card("write_file", **write, revision=re.search(r"revision (\w+)", read)[1])
    assert "Change a.txt\n one\n-two\n+2" in card.text
    result = await outcome(world, card)
    assert file.read_bytes() == "\ufeffone\r\n2\r\n".encode("utf-16-le")
    assert (file.stat().st_mode & 0o777, result.refs) == (0o751, ("file:a.txt",))

    read = (await world.call("read_file", path="a.txt", view="anchors")).content
    assert re.search(r"revision \w+", result.content)[0] in read
    edits = [{"after": re.search(r"(\S+)\|one", read)[1], "new": "1.5"}]
    await world.call("edit_file", approve=True, path="a.txt", edits=edits)
    assert file.read_bytes().decode("utf-16") == "one\r\n1.5\r\n2\r\n"
    assert (await world.call("edit_file", path="a.txt", edits=edits)).code == "write_conflict"
    assert (await world.call("edit_file", **edit("old", "caf", "→"))).code == "cannot_encode"


async def test_what_changed_since_the_card_or_the_read_is_not_overwritten(world):
    put(world, {"a": "one\n", "docs/b": "one\n", "other/b": "one\n"})
    card = await world.card("write_file", path="a", content="mine", overwrite=True)
    put(world, {"a": "one\ntheirs\n"})
    assert (await outcome(world, card)).code == "write_conflict"

    card = await world.card("edit_file", **edit("docs/b", "one", "two"))
    (world.workspace / "docs").rename(world.workspace / "moved")
    (world.workspace / "docs").symlink_to("other")
    assert (await outcome(world, card)).code == "write_conflict"

    def meddle(request):
        put(world, {"a": "one\ntheirs again\n"})
        return ToolCall("edit_file", edit("a", "one", "two"))

    world.script(ToolCall("read_file", {"path": "a"}), meddle, lambda r: r.tool_results[-1])
    assert "changed after it was read" in await world.ask("Edit a")
    kept = [(world.workspace / name).read_text() for name in ("a", "moved/b", "other/b")]
    assert kept == ["one\ntheirs again\n", "one\n", "one\n"]


async def test_edits_of_one_step_follow_each_other_only_as_their_cards_showed(world):
    put(world, {"a": "one\ntwo\nthree\n"})
    pairs = [("one", "1\n1"), ("three", "3")]
    calls = [ToolCall("edit_file", edit("a", *pair)) for pair in pairs]
    whole = ToolCall("write_file", {"path": "a", "content": "all", "overwrite": True})
    every = {"path": "a", "edits": [{"old": "\n", "new": ";\n", "all": True}]}
    world.script([*calls, ToolCall("edit_file", every), whole], "Done")
    await world.press((await world.say("Go"))[-1], "Approve all")
    codes = [call.result.code for call in await world.calls()]
    assert codes == ["", "", "write_conflict", "write_conflict"]
    assert (world.workspace / "a").read_text() == "1\n1\ntwo\n3\n"


async def test_a_patch_is_all_or_nothing_and_undo_takes_all_of_it_back(world):
    put(world, {"run.sh": "echo old\n"})
    (world.workspace / "run.sh").chmod(0o755)
    assert (await world.call("apply_patch", patch=PATCH)).code == "not_found"
    put(world, {"junk": bytes(range(256))})
    (world.workspace / "junk").chmod(0o600)
    before = tree(world.workspace)

    card = await world.card("apply_patch", patch=PATCH)
    assert "Change 3 files" in card.text
    assert "Move run.sh to bin/run.sh:\n-echo old\n+echo new" in card.text
    await outcome(world, card)
    files = {name: data for name, data in tree(world.workspace).items() if data}
    assert files == {"new/deep/a.txt": b"fresh\n", "bin/run.sh": b"echo new\n"}
    assert os.access(world.workspace / "bin/run.sh", os.X_OK)

    assert "owner" in await world.ask("/undo", MEMBER)
    await world.restart()
    assert "• Restored junk" in await world.ask("/undo")
    assert tree(world.workspace) == before
    assert (world.workspace / "junk").stat().st_mode & 0o777 == 0o600
    assert "nothing to undo" in await world.ask("/undo")


async def test_undo_repairs_a_patch_that_was_cut_off_half_way(world, monkeypatch, errors):
    put(world, {"run.sh": "echo old\n", "junk": "x"})
    before, apply = tree(world.workspace), disk.apply

    def cut_off(swaps):
        apply(swaps[:2])
        raise RuntimeError("cut off")

    with monkeypatch.context() as patched:
        patched.setattr(disk, "apply", cut_off)
        assert (await world.call("apply_patch", approve=True, patch=PATCH)).code == "uncertain"
    errors.clear()
    assert not (world.workspace / "run.sh").exists()
    await world.say("/undo")
    assert tree(world.workspace) == before


async def test_undo_goes_back_run_by_run_and_spares_later_edits(world):
    put(world, {"a": "0", "b": "0", "big": "x"})
    os.truncate(world.workspace / "big", 5 * 2**20)
    await world.call("delete_file", approve=True, path="big")
    steps = [("a", "0", "1"), ("a", "1", "2"), ("b", "0", "1")]
    world.script(*(ToolCall("edit_file", edit(*step)) for step in steps), "Done")
    await world.press((await world.say("Count"))[-1], "Allow for this task")
    put(world, {"b": "by hand"})

    reply = await world.ask("/undo")
    assert "• Restored a\nLeft as it is\n• b: Something else has changed it" in reply.replace(
        "\n\n", "\n"
    )
    assert tree(world.workspace) == {"a": b"0", "b": b"by hand"}
    await world.say("And now?")
    assert "undid the latest changes to these files: a" in str(world.model.requests[-1].body)
    assert "Restored big" in await world.ask("/undo")
    assert (world.workspace / "big").stat().st_size == 5 * 2**20

    await world.call("delete_file", approve=True, path="a")
    await world.skip((history.KEEP_DAYS + 1) * 86_400)
    await world.rt.store.run(lambda tx: [sweep(tx) for sweep in world.rt.shared(Hooks).sweepers])
    assert "nothing to undo" in await world.ask("/undo")
    assert tree(history.trash(world.rt)) == {}


async def test_undo_names_what_it_cannot_undo_and_asks_before_going_further_back(world):
    @tool(LOCAL_CHANGE)
    async def deploy(args: Input, ctx):
        """Deploy."""
        return "Deployed"

    world.rt.shared(Registry).add("mine", "", [deploy])
    await world.call("write_file", approve=True, path="a", content="1")
    await world.call("deploy", approve=True)
    [reply] = await world.say("/undo")
    assert re.search(r"cannot undo\s+• deploy", reply.text)
    assert tree(world.workspace) == {"a": b"1"}
    assert "by itself" in await world.ask("/undo 1")
    await world.press(reply, "Undo that run")
    assert tree(world.workspace) == {}


async def test_set_up_frees_every_kind_of_edit_and_undo_takes_back_a_subagents_too(world):
    put(world, {"run.sh": "echo old\n", "junk": "x", "a.py": "f(1)\n", "b": "1"})
    before = tree(world.workspace)
    await _allow_edits(world.rt)
    parent = [
        ToolCall("write_file", {"path": "c", "content": "1"}),
        ToolCall("background", {"task": "Edit"}),
    ]
    child = [
        ToolCall("edit_file", edit("c", "1", "2")),
        ToolCall("apply_patch", {"patch": PATCH}),
        ToolCall("ast_edit", {"path": "a.py", "pattern": "f($A)", "rewrite": "g($A)"}),
        ToolCall("delete_file", {"path": "b"}),
    ]
    world.model.script = family(parent, child)
    await world.say("Go")
    assert [call.result.code for call in await world.calls()] == [""] * 6
    assert "cannot undo" not in await world.ask("/undo")
    assert tree(world.workspace) == before


async def test_a_grant_for_a_folder_never_covers_git(world):
    await world.press(await world.card("write_file", path="repo/a", content="1"), "Always allow")
    assert (await world.call("write_file", path="repo/b", content="1")).summary == "Created repo/b"
    card = await world.card("write_file", path="repo/.git/hooks/pre-commit", content="1")
    assert "git runs" in card.text
    assert "Allow" not in card.text


async def test_a_secret_is_never_shown_or_replaced_by_its_mask(world):
    key = world.env["OPENAI_API_KEY"]
    put(world, {"conf": f"key={key}\nport=1\n"})
    cut = await world.call("read_file", path="conf", column=8)
    assert key[-8:] not in cut.content
    assert (await world.call("search_text", pattern=key[:6])).refs == ()
    masked = "key=[secret]\nport=2\n"
    refused = await world.call("write_file", path="conf", content=masked, overwrite=True)
    assert refused.code == "holds_secret"
    assert (await world.call("edit_file", **edit("conf", key[:6], ""))).code == "no_match"
    every = [{"old": "e", "new": "E", "all": True}]
    assert (await world.call("edit_file", path="conf", edits=every)).code == "holds_secret"
    card = await world.card("edit_file", **edit("conf", "port=1", "port=2"))
    assert " key=[secret]\n-port=1" in card.text
    await outcome(world, card)
    assert (world.workspace / "conf").read_text() == f"key={key}\nport=2\n"


async def test_code_is_rewritten_by_its_syntax_and_only_files_are_deleted(world):
    source = "# é print(0)\r\nif x:\r\n    print('é', print(2))\r\n    print()\r\n"
    put(world, {"src/a.py": source})
    change = {"path": "src/a.py", "pattern": "print($$$A)"}
    done = await world.call("ast_edit", approve=True, **change, rewrite="go()\nlog($$$A)")
    assert "inside another match were not rewritten: 1." in done.content
    assert (world.workspace / "src/a.py").read_bytes().decode() == (
        "# é print(0)\r\nif x:\r\n    go()\r\n    log('é', print(2))\r\n    go()\r\n    log()\r\n"
    )
    assert (await world.call("ast_edit", **change, rewrite="$B")).code == "bad_pattern"

    (world.workspace / "link").symlink_to("src/a.py")
    for path in ("src", "link"):
        assert (await world.call("delete_file", path=path)).code == "not_a_file"


async def test_several_rewrites_over_folders_and_globs_are_all_made_or_none(world):
    old = [
        "src/a.py",
        "src/deep/b.js",
        "app/[id]/c.py",
        "app/[id]/deep/d.py",
        "e.py",
        "src/out/f.py",
    ]
    put(world, dict.fromkeys(old, "f(1)\n") | {"src/same.py": "k(1)\n", "src/n.md": "f(1)\n"})
    put(world, {".gitignore": "out/\n", "src/film.ts": b"G\0\0\1\0\xff"})
    (world.workspace / "src/link.py").symlink_to("out/f.py")
    before = tree(world.workspace)
    steps = [{"pattern": "f($A)", "rewrite": "g($A)"}, {"pattern": "g(1)", "rewrite": "g(2)"}]
    change = {"paths": ["src", "app/[id]/*.py", "e.py", "src/a.py"], "operations": steps}

    for wrong, said in (
        ({"operations": [*steps, {"pattern": "h()", "rewrite": ""}]}, "Operation 3: The pattern"),
        ({"operations": [*steps, {"pattern": "g($A)", "rewrite": "$B"}]}, "Operation 3: The rew"),
        ({"operations": [], "pattern": "f($A)"}, "with `rewrite`"),
        ({"paths": ["src", "gone.py"]}, "gone.py does not exist"),
        ({"paths": ["../*.py"]}, "outside the workspace"),
        ({"revision": "abc"}, "one file only"),
    ):
        assert said in (await world.call("ast_edit", **change | wrong)).content

    # A file that begins or ceases to match while the card waits stops the whole change.
    for name, meanwhile, after in (("src/same.py", "f(1)", "k(1)\n"), ("e.py", "", "f(1)\n")):
        card = await world.card("ast_edit", **change)
        put(world, {name: meanwhile})
        result = await outcome(world, card)
        assert result.code == "write_conflict" and name in result.content
        put(world, {name: after})
    assert tree(world.workspace) == before

    card = await world.card("ast_edit", **change)
    assert "Change 4 files" in card.text and card.text.count("-f(1)\n+g(2)") == 4
    await outcome(world, card)
    changed = [name for name in old if (world.workspace / name).read_text() == "g(2)\n"]
    assert changed == ["src/a.py", "src/deep/b.js", "app/[id]/c.py", "e.py"]
    await world.say("/undo")
    assert tree(world.workspace) == before

    noted = {"a.py": "f(\n  1,  # why\n)\n", "b.js": "\nf(1 // why\n)", "was.py": "f(1)\n)\n"}
    put(world, {f"noted/{name}": text for name, text in noted.items()})
    refused = await world.call("ast_edit", path="noted", pattern="f($$$A)", rewrite="g($$$A)")
    assert "error in noted/a.py (line 1), noted/b.js (line 2). Nothing" in refused.content

    put(world, {"src/big.json": " " * 2**23})
    assert "big.json is larger" in (await world.call("ast_edit", **change)).content
    assert (await world.calls())[-1].verdict  # What files hold is told only after the gate.
    card = await world.card("ast_edit", path="src", language="js", operations=steps)
    assert "Change src/deep/b.js" in card.text
    put(world, {f"many/{n}.py": "f(1)" for n in range(101)})
    assert (await world.call("ast_edit", path="many", operations=steps)).code == "too_large"


async def test_a_rewrite_of_a_folder_needs_no_fresh_reading_and_counts_as_none(world):
    await _allow_edits(world.rt)
    put(world, {"src/a.py": "f(1)\n", "src/b.py": "f(1)\n"})
    sweep = ToolCall("ast_edit", {"path": "src", "pattern": "f($A)", "rewrite": "g($A)"})
    world.script(ToolCall("read_file", {"path": "src/a.py"}), sweep, "Done")
    await world.say("Rename f")
    await world.say("/undo")
    world.script(sweep, ToolCall("edit_file", edit("src/a.py", "1", "2")), "Done")
    put(world, {"src/a.py": "f(1)\nmine = 0\n"})
    await world.say("Again")
    assert [call.result.code for call in await world.calls()] == ["", "", "", "write_conflict"]
    assert (world.workspace / "src/a.py").read_text() == "g(1)\nmine = 0\n"
