"""The rule against doing anything twice, shown with mail."""

import asyncio
import json

from tests.standins.mail import raw_email
from tests.standins.model import ToolCall
from tests.standins.server import ApiError
from tests.world import OWNER, PATIENCE

MESSAGE = {"to": ["bob@example.org"], "subject": "Hi", "body": "Hello"}
SEND = "gmail.users.messages.send"


def send(**more):
    return ToolCall("send_email", MESSAGE | more)


async def test_a_key_replays_its_receipt_or_conflicts_and_neither_raises_a_card(gmail, connected):
    world = await connected(gmail)
    first = await world.call("send_email", approve=True, **MESSAGE, idempotency_key="hi")
    await world.restart()
    again = await world.call("send_email", **MESSAGE, idempotency_key="hi")
    assert again.content.startswith("Already done on") and again.refs == first.refs
    other = await world.call("send_email", **MESSAGE | {"body": "Bye"}, idempotency_key="hi")
    assert other.code == "idempotency_conflict" and len(gmail.sent) == 1


async def test_a_blind_repeat_is_replayed_but_asking_again_and_the_next_run_send(gmail, connected):
    world = await connected(gmail)
    world.script(send(), send(), "Sent", send(), "Sent again")
    card = (await world.say("Say hi to Bob"))[-1]
    await world.press(card, "Always allow")
    assert len(gmail.sent) == 1 and "Already done" in (await world.calls())[-1].result.content
    await world.say("Once more, please")
    assert len(gmail.sent) == 2

    job = {"every": "1d", "call": {"tool": "send_email", "args": MESSAGE}}
    await world.call("create_automation", approve=True, name="hi", tool_scope="send_email", **job)
    for sent in (3, 4):
        await world.skip(86_401)
        await gmail.wait_for(lambda sent=sent: len(gmail.sent) == sent, PATIENCE)
        await world.settled()


async def test_gmail_is_asked_what_happened_when_its_answer_is_lost(gmail, connected):
    world = await connected(gmail)
    [original] = gmail.receive(raw_email())
    reply = {"ref": f"home:{original}", "body": "Yes"}
    for number, (tool, args) in enumerate([("send_email", MESSAGE), ("reply_email", reply)], 1):
        gmail.cut_after.add(SEND)
        result = await world.call(tool, approve=True, **args)
        assert not result.code and result.refs == (f"home:{list(gmail.messages)[-1]}",)
        assert len(gmail.sent) == number

    gmail.cut_before.add(SEND)
    assert (await world.call("send_email", approve=True, **MESSAGE)).code == "uncertain"
    gmail.failures.append(ApiError("Backend error", 503))
    assert (
        await world.call("send_email", approve=True, **MESSAGE | {"body": "2"})
    ).code == "uncertain"
    assert len(gmail.sent) == 2


async def test_a_cut_smtp_send_is_uncertain_and_no_grant_or_new_key_repeats_it(mail, connected):
    world = await connected(mail)
    mail.receive(raw_email())
    [ref] = (await world.call("emails")).refs
    mail.trouble = "cut"
    assert (await world.call("reply_email", approve=True, ref=ref, body="Yes")).code == "uncertain"

    world.script(send(), send(idempotency_key="other"), send(), "Sent")
    mail.trouble = "cut"
    await world.press((await world.say("Say hi to Bob"))[-1], "Always allow")
    assert [call.state for call in (await world.calls())[-3:]] == ["uncertain"] * 2 + ["waiting"]
    assert len(mail.sent) == 2

    card = world.telegram.bot_messages(OWNER)[-1]
    assert "Send an email to bob@example.org, again (the try of" in card.text
    await world.press(card, "Approve")
    # The same id lets the recipient's program fold the two copies into one.
    assert mail.sent[1]["Message-ID"] == mail.sent[2]["Message-ID"]

    mail.trouble, mail.files_sent = "cut", True
    found = await world.call("send_email", **MESSAGE | {"body": "Filed by the provider"})
    assert "it is in the sent folder" in found.content and len(mail.sent) == 4


async def test_after_kill_9_a_second_try_finds_the_message_and_sends_nothing(mail, connected):
    world = await connected(mail, process=True)
    telegram, command = world.telegram, f"/run send_email {json.dumps(MESSAGE)}"
    mail.trouble, mail.files_sent = "hang", True
    await telegram.user_says(command)
    await telegram.user_presses(await telegram.bot_asks(OWNER, "Approve", PATIENCE), "Approve")
    await asyncio.wait_for(mail.arrived.wait(), PATIENCE)
    await world.kill()
    await world.start()
    await telegram.bot_says(OWNER, "can't tell whether send_email took effect", PATIENCE)
    await telegram.user_says(command)
    await telegram.bot_says(OWNER, "Already done", PATIENCE)
    assert len(mail.sent) == 1
