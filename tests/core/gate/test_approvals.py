from tests.standins import ToolCall
from tests.world import results_or

WRITE = ToolCall("write_file", {"path": "notes/a.txt", "content": "one\n", "intent": "Keep a note"})


async def test_a_change_waits_for_approve_and_runs_once(world):
    world.model.script = results_or(WRITE)
    [card] = await world.say("Make a note")
    assert "+one" in card.text and "Keep a note" in card.text
    assert not (world.workspace / "notes/a.txt").exists()
    approve = card.button("Approve")
    assert "Approved" in await world.press(card, approve)
    assert "Too late" in await world.press(card, approve)
    assert (world.workspace / "notes/a.txt").read_text() == "one\n"
    assert "Approved by User 1001" in card.text and not card.buttons
    assert len(await world.calls()) == 1
    assert world.telegram.bot_messages()[-1].text.startswith("Results:")
