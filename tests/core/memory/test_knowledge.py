"""Knowledge collections, used from a chat."""

import re

from tests.core.memory.talk import GROUP, mention
from tests.standins import ToolCall
from tests.standins.telegram import Upload
from tests.world import MEMBER, OWNER, results_or


async def found(world, query, user=OWNER, chat=None):
    await world.say("/new", user, chat)
    world.script(results_or(ToolCall("kb_search", {"query": query})))
    return await world.ask(mention("Look it up", chat), user, chat)


async def test_a_document_stays_in_its_chat_unless_it_is_shared(world):
    note = {"collection": "My Notes", "title": "Safe", "text": "The safe code is 7391"}
    card = await world.card("kb_write", **note)
    assert "Add “Safe” to the collection my-notes, for this chat only" in card.text
    await world.press(card, "Always allow")
    assert "From Safe (kb:my-notes/1):\nThe safe code is 7391" in await found(world, "safe codes")
    assert "kb_search(query) on: my-notes" in world.model.requests[-1].text
    for user, chat in ((MEMBER, None), (OWNER, GROUP)):
        assert "no documents here" in await found(world, "safe code", user, chat)
        assert "my-notes" not in world.model.requests[-1].text
        assert "no document or collection" in await world.ask("/kb remove 1", user, chat)
    assert "unchanged" in (await world.call("kb_write", **note)).content
    assert "Replaced" in (await world.call("kb_write", **note | {"text": "It is 8402"})).content
    assert "7391" not in await found(world, "safe")

    card = await world.card("kb_write", collection="my notes", text="Wifi: sesame", shared=True)
    assert "for everyone" in card.text
    await world.press(card, "Approve")
    answer = await found(world, "wifi safe", MEMBER)
    assert "sesame" in answer and "8402" not in answer
    assert "Only an owner" in await world.ask("/kb remove my-notes", MEMBER)
    assert "my-notes: 2 documents" in await world.ask("/kb")
    assert "1. Safe, for this chat" in await world.ask("/kb my notes")
    await world.press((await world.say("/kb remove my notes"))[-1], "Remove")
    assert "no documents here" in await found(world, "wifi safe")


async def test_a_file_sent_in_chat_is_added_once_and_stays_outside_content(start):
    world = await start(SAYSO_APPROVAL_CHATS=f"telegram:{OWNER}")
    (world.workspace / "bank.txt").write_text("pin 7391")
    assert (await world.call("kb_write", MEMBER, file="bank.txt")).code == "denied"

    def add(request):
        assert "with kb_write" in request.text and "add lease" in request.text
        sent = re.search(r"artifact:\w+/lease.txt", request.text)[0]
        return ToolCall("kb_write", {"file": sent, "collection": "lease"})

    world.script(add, "Done")
    await world.say("/kb add lease", MEMBER, document=Upload("lease.txt", b"Rent is 900"))
    await world.press(world.telegram.bot_messages(OWNER)[-1], "Approve")
    result = await world.call("kb_search", MEMBER, query="rent")
    assert "From lease.txt" in result.content and "Rent is 900" in result.content
    assert result.outside == "an attachment"
    assert "no documents" in (await world.call("kb_search", query="rent")).content
    world.script(add, "Done")
    await world.say("Again", MEMBER)
    assert "unchanged" in (await world.calls())[-1].result.content

    card = await world.card("kb_write", file="bank.txt")
    (world.workspace / "bank.txt").write_text("something else")
    await world.press(card, "Approve")
    assert (await world.calls())[-1].result.code == "write_conflict"


async def test_an_agent_reaches_only_the_collections_that_it_declares(world):
    for name in ("recipes", "taxes"):
        await world.call("kb_write", approve=True, collection=name, text=f"Salt in {name}")
    (world.home / "agents").mkdir(exist_ok=True)
    (world.home / "agents/chef.yaml").write_text("prompt: Cook\nknowledge: [Recipes]\n")
    await world.say("/reload")
    await world.say("/agent chef")
    answer = await found(world, "salt")
    assert "Salt in recipes" in answer and "taxes" not in answer
    for tool, args in (("kb_search", {"query": "salt"}), ("kb_write", {"text": "Pepper"})):
        world.script(results_or(ToolCall(tool, args | {"collection": "taxes"})))
        assert "no collection taxes here" in await world.ask("And the taxes?")
