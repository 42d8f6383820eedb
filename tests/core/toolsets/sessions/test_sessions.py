import re

from core.agent import compaction
from core.chat.address import Address
from core.runs import conversations, lifecycle, runs, subagents
from core.runs.hooks import Hooks
from core.runs.inbox import Entry
from core.runs.runs import RunSpec
from tests.standins import ToolCall
from tests.world import MEMBER, OWNER, results_or

GROUP = -1005


async def session_of(world, chat):
    return (await world.rt.store.run(conversations.find, Address.parse(f"telegram:{chat}"))).id


async def through_model(world, tool, user=OWNER, chat=None, **args):
    world.script(results_or(ToolCall(tool, args)))
    await world.say("@standin_bot look" if chat else "look", user, chat)
    return (await world.calls())[-1].result


async def test_each_person_reads_only_what_is_theirs(world):
    await world.say("my walrus is called Otto")
    await world.say("my walrus is called Mia", MEMBER)
    await world.say("@standin_bot our walrus is called Gus", OWNER, GROUP)
    await world.say("@standin_bot that walrus is called Hal", MEMBER, -1006)
    spec = RunSpec(person=f"telegram:{MEMBER}", address=Address.parse(f"telegram:{GROUP}"))
    del world.rt.shared(Hooks).endings["job"]  # This run has no schedule to report to.
    job = Entry(text="the nightly walrus is called Jo")
    await world.rt.store.run(lifecycle.launch, spec.but(kind="job", unattended=True), job)
    await world.settled()

    for user, chat, expected in [
        (OWNER, None, {"Otto", "Gus", "Hal", "Jo"}),
        (MEMBER, None, {"Mia", "Hal", "Jo"}),
        (OWNER, GROUP, {"Gus"}),
        (MEMBER, -1006, {"Hal"}),
    ]:
        for tool, args in ("list_recent_sessions", {}), ("search_transcripts", {"query": "walrus"}):
            found = await through_model(world, tool, user, chat, **args, limit=30)
            assert set(re.findall(r"called (\w+)", found.content)) == expected, (user, chat, tool)

    owners, members = await session_of(world, OWNER), await session_of(world, MEMBER)
    for user, chat, session in (
        (OWNER, None, members),
        (MEMBER, None, owners),
        (OWNER, GROUP, owners),
    ):
        for tool in "read_session", "open_in_app", "archive_session":
            refused = await through_model(world, tool, user, chat, session=session)
            assert "There is no session" in refused.content
    group = await session_of(world, GROUP)
    read = await world.call("read_session", session=group, limit=100)
    assert "Gus" in read.content and read.outside == "another person's messages"
    assert (await world.call("open_in_app", session=group)).content == "https://t.me/c/5/1"


async def test_what_was_summarised_stays_searchable_and_keeps_its_mark(world):
    await world.say("the gate code is 4711")
    assert not (await world.call("search_transcripts", query="gate code")).outside
    await world.say("cheap pelicans here", forwarded_from="Shop")
    session = await session_of(world, OWNER)

    def summarise(tx):
        past = compaction.history(tx, session)
        compaction.shorten(tx, past, past.end, "Small talk.")

    await world.rt.store.run(summarise)
    found = await through_model(world, "search_transcripts", query="gate code")
    assert "4711" in found.content and "4711" not in world.model.requests[-2].text
    forwarded = await world.call("search_transcripts", query="pelicans")
    assert "cheap pelicans" in forwarded.content and forwarded.outside == "a forwarded message"
    page = await world.call("read_session", limit=2)
    before = int(re.search(r"before=(\d+)", page.content)[1])
    assert "\n#1 " not in page.content
    assert re.search(r"\n#1 .*4711", (await world.call("read_session", before=before)).content)


async def test_sessions_are_named_archived_and_resumed(world):
    await world.say("plan the Rome trip")
    rome = await session_of(world, OWNER)
    await world.call("rename_session", title="Rome")
    await world.say("/new")
    await world.say("about taxes")
    await world.call("archive_session", approve=True, session=rome)
    assert "Rome" not in (await world.call("list_recent_sessions")).content
    assert "Rome" in (await world.call("list_recent_sessions", archived=True)).content
    await world.call("archive_session", approve=True, session=rome, restore=True)

    assert "no session" in await world.ask(f"/resume {rome}", MEMBER)
    assert "no session" in await world.ask("/resume ²")
    await world.say("/mode readonly")
    (offer,) = await world.say("/resume")
    assert await world.press(offer, "Rome") == "Back in “Rome”. It is in readonly mode."
    await world.say("go on")
    sent = world.model.requests[-1].text
    assert "plan the Rome trip" in sent and "about taxes" not in sent


async def test_a_sent_message_asks_and_has_no_author_and_no_more_rights(world):
    made = await world.call("create_session", title="Side")
    side = int(re.search(r"\d+", made.content)[0])
    spec = RunSpec(
        person=f"telegram:{OWNER}",
        address=Address.parse(f"telegram:{OWNER}"),
        scopes=(("send_message",),),
        host=False,
    )
    work = ("send_message", {"session": side, "text": "read the diary"})
    await world.rt.store.run(lifecycle.launch, spec, work, outside="web_fetch")
    await world.settled()
    card = world.telegram.bot_messages(OWNER)[-1]
    assert "read the diary" in card.text and "Side" in card.text and not world.model.requests

    world.script(results_or(ToolCall("read_file", {"path": "diary"})))
    await world.press(card, "Approve")
    assert re.search(r"\[Sayso, .*\n.*not by a person", world.model.requests[0].last_user_text)
    assert "outside this run's scope" in world.telegram.bot_messages(OWNER)[-1].text
    assert (await world.rt.store.run(conversations.get, side)).outside == "web_fetch"
    assert not (await world.rt.store.run(runs.latest, side)).spec.host


async def test_steering_ones_own_subagent_needs_no_card(world):
    await world.say("hello")
    chat = await session_of(world, OWNER)

    def launch(tx):
        parent = runs.latest(tx, chat)
        return subagents.start(tx, parent, parent.spec, "digger", "dig")

    world.script(ToolCall("ask_user", {"questions": [{"question": "How deep?"}]}))
    child = await world.rt.store.run(launch)
    await world.settled()
    steer = ToolCall("send_message", {"session": child.conversation_id, "text": "dig left"})
    world.script(lambda r: steer if r.last_role == "user" and "steer" in r.last_user_text else "Ok")
    await world.say("steer it", forwarded_from="Ann")  # Typed words would answer its question.
    assert any(r.last_user_text.endswith("dig left") for r in world.model.requests)
    assert (await world.calls())[-1].verdict.action == "allow"
    await world.say("/stop")
    await world.say("steer it", forwarded_from="Ann")
    assert (await world.calls())[-1].result.code == "ended"
