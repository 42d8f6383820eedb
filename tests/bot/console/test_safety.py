"""What a stolen session can and cannot do."""

from bot.commands import Commands, Request
from bot.desk import FrontDesk
from bot.run_command import Waits
from core.chat import people
from core.chat.address import Address
from core.chat.channel import Incoming
from core.memory import imported
from core.operations import approvals
from core.store.tables import metadata
from tests.world import OWNER, STRANGER

ME = f"console:telegram-{OWNER}"
NOTE = {"tool": "write_file", "args": {"path": "note.txt", "content": "x"}}
# Each line waits for a card that holds these words. The lines run in this order.
CONFIRMED = {
    "tools bash approve": "will run without a card",
    "tools send_email ask": "It is set to Deny now",
    "sandbox on": "sandboxed commands",
    f"people admit telegram:{STRANGER}": "a member",
    f"people widen telegram:{STRANGER} @files": "also use @files",
    f"people approver telegram:{STRANGER} bash": "an approver for bash",
    f"people owner telegram:{STRANGER} confirm": "read your mail",
    "approvals route bash telegram:1001": "Cards for bash",
    "route @files telegram:1001": "Cards for @files",
    "budget $500": "to $500",
    "budget keep usd 900": "to $900",
    "budget reset": "to 2",
    "mode normal": "out of readonly mode",
    "agent default": "bash",
    "memory share f1": "the door is green",
    "memory accept all": "tea at five",
    "areas add flat: two rooms": "two rooms",
    "jobs resume notes": "note.txt",
    "jobs run notes": "note.txt",
    "reload": "tools, skills and agents",
    "console outward on": "carry data out",
    "settings max_steps 99": "New: 99",
    "undo": "outside.txt",
}
NARROWING = """
    tools send_email deny; tools web_fetch ask; sandbox off; mode readonly; agent reader
    budget $1; budget 1000 tokens; jobs pause notes; grants revoke all; console outward off
"""
# A new command goes above if any use of it widens authority, runs on the host or adds code.
OTHERS = {
    "have guards that other tests reach": "correctfact grants undorun mcp",
    "are refused or limited in the console": "allow approve group pair rehearse",
    "start calls, which the gate decides": "again edit goal retime retry run workflow",
    "only show, narrow or answer": """
        answer audit choose compact fresh help inbox kb leave length model new pending reasoning
        recap reject reject_why remind remindat reminded resume skills start status stop stopwork
        tasks timezone type_answer unedit unremind usage voice why wiki doctor logs version
    """,
}
_BOOKKEEPING = {"outbox", "waits", "runs", "conversations", "sqlite_sequence"}


async def command(world, line):
    def run(tx):
        name, _, args = line.strip().partition(" ")
        person = people.find(tx, world.rt.settings, ME)
        request = Request(tx, world.rt, person, Address.parse(ME), args, None)
        return world.rt.shared(FrontDesk).run_for_page(request, name)

    reply = await world.rt.store.run(run)
    await world.settled()
    return reply


async def say(world, text):
    key = f"console:{len(await world.calls())}:{text}"
    await world.rt.shared(FrontDesk).receive(Incoming(key, Address.parse(ME), ME, "", text))
    await world.settled()


async def refusals(world):
    """Give the console's refusal of each open card, by its id."""

    def find(tx):
        person = people.find(tx, world.rt.settings, ME)
        found = approvals.pending(tx, world.rt, person)
        return {w.code: approvals.console_refusal(tx, world.rt, person, w) for w in found}

    return await world.rt.store.run(find)


def everything(tx):
    kept = [table for name, table in metadata.tables.items() if name not in _BOOKKEEPING]
    return {table.name: sorted(map(str, tx.all(table.select()))) for table in kept}


async def test_every_command_that_widens_changes_nothing_until_a_chat_confirms_it(
    start_console, visit, tmp_path
):
    (folder := tmp_path / "elsewhere").mkdir()
    world = await start_console(SAYSO_FOLDERS=str(folder))
    console = await visit(world)
    named = {line.split()[0] for line in CONFIRMED} | {*" ".join(OTHERS.values()).split()}
    assert named == set(world.rt.shared(Commands).by_name)

    (world.rt.home / "agents").mkdir(exist_ok=True)
    (world.rt.home / "agents/reader.yaml").write_text("builtins: [read_file]\n")
    await world.say("/reload")
    await world.call("create_automation", approve=True, name="notes", every="1d", call=NOTE)
    await say(world, '/run remember {"text": "the door is green"}')
    await world.rt.store.run(imported.add_fact, "tea at five", f"telegram:{OWNER}", "Hermes")
    await say(world, f'/run write_file {{"path": "{folder}/outside.txt", "content": "x"}}')
    await console.confirm()
    for line in NARROWING.strip().replace("\n", ";").split(";"):
        assert type(await command(world, line)) is not Waits, line
    assert not await refusals(world)

    for line, words in CONFIRMED.items():
        before = await world.rt.store.run(everything)
        assert isinstance(await command(world, line), Waits), line
        assert await world.rt.store.run(everything) == before, line
        [code] = await refusals(world)
        assert "Approve this in Telegram" in await command(world, f"approve {code}")
        shown, after = await console.confirm()
        assert words in shown, shown
        assert "console:" not in shown + after, after
        assert "Not done" not in after, after
    assert "The mode is normal" in await command(world, "mode")
    assert not (folder / "outside.txt").exists()
    assert (world.rt.home / "workspace/note.txt").exists()
