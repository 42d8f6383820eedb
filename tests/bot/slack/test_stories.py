"""Slack with the whole of Sayso behind it."""

import asyncio
import json

from bot.delivery import previews
from bot.slack.channel import Slack
from bot.slack.settings import FIRST_CONNECTED, READ_UNTIL
from core.chat import outbox
from core.chat.address import Address
from core.chat.channel import Live
from core.store import state
from tests.standins import ToolCall
from tests.world import PATIENCE, SLACK_MEMBER, SLACK_OWNER, results_or


def answers(world, chat):
    return [(message.thread_id, message.text) for message in world.slack.bot_messages(chat)]


def number_the_answers(world):
    world.script(lambda request: f"Answer {len(world.model.requests)}")


async def say(world, text, **where):
    ts = await world.slack.user_says(text, **where)
    await world.settled()
    return ts


async def caught_up(world, after=0):
    """Wait for a full reading of the history that began after a time, and return its own."""
    async with asyncio.timeout(PATIENCE):
        while (until := await world.rt.store.run(state.get, READ_UNTIL, 0)) <= after:
            await asyncio.sleep(0.01)
    await world.settled()
    return until


async def test_threads_are_followed_once_the_bot_is_in_them(start):
    world = await start(with_slack=True)
    number_the_answers(world)
    root = await say(world, "<@U0BOT> one", chat_id="C1")
    await say(world, "two", chat_id="C1", thread_id=root, user_id=SLACK_MEMBER)
    other = await say(world, "lunch?", chat_id="C1")
    await say(world, "sure", chat_id="C1", thread_id=other)
    assert answers(world, "C1") == [(root, "Answer 1"), (root, "Answer 2")]

    await world.slack.user_runs("/sayso", "pending")
    reply = await world.slack.bot_says("D1001", "Nothing is waiting", PATIENCE)
    assert reply.thread_id is None

    await world.rt.store.run(outbox.put, Address.parse("slack:C2"), "A notice")
    await world.settled()
    (posted,) = world.slack.bot_messages("C2")
    await say(world, "what is this?", chat_id="C2", thread_id=posted.id)
    assert answers(world, "C2")[-1] == (posted.id, "Answer 3")

    old = {"user": SLACK_OWNER, "ts": await say(world, "tea?"), "text": "tea?"}
    for text, last in (("tea?", "Answer 4"), ("coffee?", "I don't act on edits")):
        new = old | {"text": text, "edited": {"user": SLACK_OWNER}}
        await say(world, "", subtype="message_changed", message=new, previous_message=old)
        assert answers(world, "D1001")[-1][1].startswith(last)


async def test_what_is_only_in_the_history_is_answered_once(start):
    world = await start(with_slack=True)
    slack = world.slack
    number_the_answers(world)
    first = await caught_up(world)
    root = await say(world, "lunch?", chat_id="C1")
    await say(world, "said before the bot joined", chat_id="C1", thread_id=root)
    await say(world, "<@U0BOT> join us", chat_id="C1", thread_id=root)

    slack.losing_events = True
    await slack.user_says("the first direct message ever")
    slack.fail_next("conversations.history", 429, retry_after=0.01)
    await slack.disconnect()
    second = await caught_up(world, first)
    assert answers(world, "D1001") == [(None, "Answer 2")]

    await world.stop()
    await slack.user_says("a follow-up", chat_id="C1", thread_id=root)
    await slack.user_says("!pending", chat_id="D1001")
    buried = await slack.user_says("<@U0BOT> on the second page", chat_id="C1")
    for number in range(120):
        await slack.user_says(f"chatter {number}", chat_id="C1")
    await world.start()
    await caught_up(world, second)
    assert sorted(thread for thread, _ in answers(world, "C1")) == [root, root, buried]
    assert answers(world, "D1001")[1:] == [(None, "Nothing is waiting for approval.")]
    assert len(world.model.requests) == 4


async def test_what_was_said_before_the_first_connection_is_left_alone(start):
    world = await start(with_slack=True)
    first = await caught_up(world)
    await world.stop()
    world.slack.losing_events = True
    world.travel(first - 30)
    await world.slack.user_says("Order flour")
    world.travel(first + 5)
    await world.start()
    second = await caught_up(world, first)
    assert not world.model.requests

    await world.rt.store.run(state.put, FIRST_CONNECTED, None)  # As in the first release's home.
    await world.slack.disconnect()
    await caught_up(world, second)
    assert len(world.model.requests) == 1


async def test_a_bang_command_stops_only_its_thread(start):
    world = await start(with_slack=True)
    slack = world.slack
    release = asyncio.Event()

    async def slowly(request):
        await release.wait()
        return "Done"

    world.script(slowly)
    stopped = await slack.user_says("<@U0BOT> think", chat_id="C1")
    other = await slack.user_says("<@U0BOT> think too", chat_id="C1")
    await world.model.wait_for(lambda: len(world.model.requests) == 2, PATIENCE)
    await slack.user_says("!stop", chat_id="C1", thread_id=stopped)
    await slack.bot_says("C1", "Stopped", PATIENCE)
    release.set()
    await world.settled()
    assert [thread for thread, text in answers(world, "C1") if text == "Done"] == [other]

    world.script("Thanks")
    await say(world, "!great job", chat_id="C1", thread_id=stopped, user_id=SLACK_MEMBER)
    assert answers(world, "C1")[-1] == (stopped, "Thanks")
    assert "!great job" in json.dumps(world.model.requests[-1].messages)


async def test_a_long_card_keeps_its_buttons_and_shows_the_decision(start):
    world = await start(with_slack=True)
    slack = world.slack
    content = "``` <!channel> & <b>\n" * 400
    world.script(results_or(ToolCall("write_file", {"path": "a.txt", "content": content})))
    await say(world, "write")
    card = await slack.bot_asks("D1001", "Approve")
    assert "``` <!channel> & <b>" in card.text
    (whole,) = slack.uploads
    assert whole.content.decode().count("<!channel>") == 400

    await slack.user_presses(card, "Approve", SLACK_MEMBER)
    refusal = await slack.bot_says("D1001", "Only an owner", PATIENCE)
    assert (refusal.ephemeral, refusal.raw["user"]) == (True, SLACK_MEMBER)
    await slack.user_presses(card, "Approve")
    await world.settled()
    assert "Approved by u1001" in card.text
    assert card.buttons == []
    assert (world.workspace / "a.txt").read_text() == content


async def test_the_home_tab_shows_owners_what_waits_and_lets_them_decide(start):
    world = await start(with_slack=True)
    slack = world.slack

    async def home(action, user=SLACK_OWNER):
        before = slack.homes.get(user)
        await action
        await slack.wait_for(lambda: slack.homes.get(user) is not before, PATIENCE)
        return slack.homes[user]

    card = await world.card("write_file", path="plan.txt", content="secret plan")
    page = await home(slack.user_opens_home())
    assert "secret plan" in page.text
    await world.settled()
    assert slack.bot_messages() == []

    other = await home(slack.user_opens_home(SLACK_MEMBER), SLACK_MEMBER)
    assert "!help" in other.text
    await home(slack.user_presses(other, page.button("Approve"), SLACK_MEMBER), SLACK_MEMBER)
    assert "secret plan" not in slack.homes[SLACK_MEMBER].text
    assert "secret plan" in (await home(slack.user_presses(page, "Refresh"))).text

    page = await home(slack.user_presses(slack.homes[SLACK_OWNER], "Approve"))
    assert "Approved: " in page.text
    assert "Nothing is waiting for approval." in page.text
    await world.settled()
    assert (world.workspace / "plan.txt").read_text() == "secret plan"
    assert card.buttons == []

    page = await home(slack.user_presses(page, "^files "))
    page = await home(slack.user_presses(page, "^read_file$"))
    page = await home(slack.user_presses(page, "^Deny$"))
    assert "read_file: Deny" in page.text

    await slack.user_says("!remind every day at 9:00 water the plants")
    await world.settled()
    page = await home(slack.user_opens_home())
    assert "Reminders\n#1 water the plants" in page.text
    page = await home(slack.user_presses(page, "water the plants"))
    await home(slack.user_presses(page, "Pause"))
    assert "paused" in (await home(slack.user_opens_home())).text.lower()

    for number in range(10):
        await world.card("write_file", path=f"{number}.txt", content="x")
    page = await home(slack.user_opens_home())
    for shown in ("Create 0.txt", "Send me !pending.", "Today: ", "Tool settings"):
        assert shown in page.text


async def test_the_history_is_read_after_a_start_with_the_clock_ahead(start):
    world = await start(with_slack=True)
    first = await caught_up(world)
    await world.stop()
    world.slack.losing_events = True
    await world.slack.user_says("Said while it was down")
    world.travel(first + 30 * 86_400)
    await world.start()
    await caught_up(world, first)
    await world.stop()
    world.travel(first + 10)
    await world.start()
    await world.slack.bot_says("D1001", "Hello", PATIENCE)
    assert "Said while it was down" in world.model.requests[0].text


async def test_a_status_shows_and_no_limit_on_progress_holds_up_an_answer(start, monkeypatch):
    monkeypatch.setattr(previews, "FIRST_DELAY", 0)
    monkeypatch.setattr(Slack, "chat_rate", lambda self, chat: None)
    world = await start(with_slack=True)
    slack, release = world.slack, asyncio.Event()

    async def slowly(request):
        await release.wait()
        return "Done"

    world.script(slowly, slowly, "Again")
    root = await slack.user_says("<@U0BOT> think", chat_id="C1")
    await slack.user_says("think")
    await slack.wait_for(lambda: slack.statuses == {("C1", root): "is thinking…"}, PATIENCE)
    await slack.bot_says("D1001", "Thinking…", PATIENCE)

    for method in ("chat.update", "chat.delete"):
        slack.fail_next(method, 429, retry_after=600)
    world.rt.show_live(Address.parse("slack:U1001"), Live("So far"))
    await slack.wait_for(lambda: "chat.update" in dict(slack.calls), PATIENCE)
    release.set()
    await slack.bot_says("D1001", "Done", PATIENCE)
    await slack.wait_for(lambda: "chat.delete" in dict(slack.calls), PATIENCE)
    await slack.user_says("again")
    await slack.bot_says("D1001", "Again", PATIENCE)
    await slack.bot_says("C1", "Done", PATIENCE)
    assert not slack.statuses
    assert [name for name, _ in slack.calls].count("chat.delete") == 1
