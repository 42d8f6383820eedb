import pytest

from core.runs import calls
from core.types.results import Result

MOVES = {
    "await_approval": lambda tx, call: calls.await_approval(tx, call.id, 1),
    "approve": lambda tx, call: calls.approve(tx, call.id),
    "send_back": lambda tx, call: calls.send_back(tx, call.id, call.verdict),
    "start": lambda tx, call: calls.start(tx, call.id, call.verdict),
    "requeue": lambda tx, call: calls.requeue(tx, call.id),
    "suspend": lambda tx, call: calls.suspend(tx, call.id, 1, None),
    "settle": lambda tx, call: calls.settle(tx, call.id, Result(content="Again")),
}


async def test_a_waiting_call_cannot_start_and_a_finished_one_never_moves_again(world):
    async def refused(call, *moves):
        for move in moves:
            with pytest.raises(RuntimeError, match=f"is {call.state}, and should be"):
                await world.rt.store.run(MOVES[move], call)
        assert await world.calls() == [call]

    card = await world.card("write_file", path="a.txt", content="A")
    [waiting] = await world.calls()
    await refused(waiting, *MOVES.keys() - {"approve", "settle"})

    await world.press(card, "Approve")
    [finished] = await world.calls()
    assert finished.state == "finished"
    await refused(finished, *MOVES)
