import contextlib

from core.store import state
from core.store.tables.chat import state as rows


async def test_a_transaction_sees_its_own_changes_however_they_are_made(world):
    def changes(tx):
        yield
        tx.insert(rows, key="a", value=1)
        yield
        tx.update(rows, "a", value=2)
        yield
        tx.update(rows, rows.c.key == "a", value=3)
        yield
        tx.scalar(rows.update().where(rows.c.key == "a").values(value=4).returning(rows.c.key))
        yield
        with contextlib.suppress(KeyError), tx.attempt():
            tx.update(rows, "a", value=5)
            yield
            raise KeyError
        yield
        tx.delete(rows, "a")
        yield

    seen = await world.rt.store.run(lambda tx: [state.get(tx, "a") for _ in changes(tx)])
    assert seen == [None, 1, 2, 3, 4, 5, 4, None]
