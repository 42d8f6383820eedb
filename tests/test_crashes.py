"""`kill -9` at each boundary of a message's way. The stand-in model refuses a broken transcript."""

import asyncio

from core.agent import loop
from tests.standins import ToolCall
from tests.world import OWNER, PATIENCE


def pay(name, then=""):
    return ToolCall("bash", {"command": f"echo {name} >> ledger{then}"})


def echo(request):
    return f"Answer to {request.last_user_text.splitlines()[-1]}"


def results(request):
    return f"Result: {request.tool_results[0]}"


async def silence(request):
    await asyncio.Event().wait()


async def model_is_asked(world, times):
    await world.model.wait_for(lambda: len(world.model.requests) >= times, PATIENCE)


async def crash(world, unsent=False):
    if not unsent:
        await world.delivered()
    await world.kill()
    world.telegram.stop_failing()
    await world.start()


async def test_a_kill_at_any_boundary_loses_nothing_and_repeats_nothing(start):
    world = await start(process=True, SAYSO_HOST_TOOLS="true")
    chat, ledger = world.telegram, world.workspace / "ledger"

    # After receiving: stored, but Telegram has not heard so, and delivers it again.
    world.script(silence, echo)
    chat.fail_next("getUpdates", 502, times=1000)
    await chat.user_says("one")
    await model_is_asked(world, 1)
    assert chat.unconfirmed
    await crash(world)
    await chat.bot_says(OWNER, "Answer to one", PATIENCE)

    # During the model call, with another message arriving while the bot is down.
    world.script(silence, echo)
    await chat.user_says("two")
    await model_is_asked(world, 3)
    await world.delivered()
    await world.kill()
    await chat.user_says("three")
    await world.start()
    await chat.bot_says(OWNER, "Answer to three", PATIENCE)
    assert [world.model.requests[-1].text.count(f"]\n{n}") for n in ("one", "two", "three")] == [
        1
    ] * 3

    # While a card waits.
    world.script(pay("first"), silence, "Paid the first")
    await chat.user_says("pay")
    card = await chat.bot_asks(OWNER, "Approve", PATIENCE)
    await crash(world)

    # After approval: the conversation is busy with the model, so the call has not started.
    asked = len(world.model.requests)
    await chat.user_says("meanwhile")
    await model_is_asked(world, asked + 1)
    await chat.user_presses(card, "Approve")
    await chat.wait_for(lambda: "Approved by" in card.text, PATIENCE)
    assert not ledger.exists()
    await crash(world)
    await chat.bot_says(OWNER, "Paid the first", PATIENCE)

    # During the tool: nobody knows, so everyone is told, and a repeat asks.
    world.script(pay("second", "; sleep 60"), results)
    await chat.user_says("pay again")
    await chat.user_presses(await chat.bot_asks(OWNER, "Approve", PATIENCE), "Approve")
    await chat.wait_for(lambda: "second" in ledger.read_text(), PATIENCE)
    await crash(world)
    await chat.bot_says(OWNER, "can't tell whether bash took effect", PATIENCE)
    await chat.bot_says(OWNER, "Result: Error uncertain", PATIENCE)

    # Before sending.
    world.script(echo)
    chat.fail_next("sendMessage", 502, times=1000)
    await chat.user_says("four")
    await chat.wait_for(lambda: any("to four" in str(p) for _, p in chat.calls), PATIENCE)
    asked = len(world.model.requests)
    await crash(world, unsent=True)
    await chat.bot_says(OWNER, "Answer to four", PATIENCE)
    await world.stop()

    assert len(world.model.requests) == asked
    assert ledger.read_text() == "first\nsecond\n"
    answers = [
        m.text for m in chat.bot_messages() if m.text.startswith(("Answer", "Paid", "Result"))
    ]
    assert len(answers) == len(set(answers))


async def test_a_step_that_was_under_way_at_three_crashes_is_set_aside(start):
    world = await start(process=True)
    world.script(silence, silence, silence, echo)
    await world.telegram.user_says("poison")
    for attempt in (1, 2, 3):
        await model_is_asked(world, attempt)
        await crash(world)
    await world.telegram.bot_says(OWNER, "set this request aside.*3 times", PATIENCE)
    await world.telegram.user_says("hello")
    await world.telegram.bot_says(OWNER, "Answer to hello", PATIENCE)
    assert len(world.model.requests) == 4


async def test_crashes_count_only_against_the_step_that_they_cut_off(world, monkeypatch):
    """Here each life ends just after a step has stored its result, before the next is begun."""
    begin = loop._begin_step
    monkeypatch.setattr(loop, "_begin_step", lambda *args: begin(*args[:-1], None))
    world.script(*(ToolCall("read_file", {"path": f"{n}.md"}) for n in range(2)), "Done")
    assert await world.ask("Go") == "Done"
