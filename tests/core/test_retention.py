import os
import time

import pytest

from core import retention
from core.chat import outbox
from core.chat.address import Address
from core.chat.posts import File, Post
from core.errors import UserError
from core.files import uploads
from core.settings import Settings
from core.store.tables.chat import outbox as posts
from core.store.tables.gate import grants, links
from core.store.tables.workflows import drafts
from core.times import DAY
from tests.standins import ToolCall
from tests.standins.server import Upload
from tests.world import PATIENCE


def aged(path, days):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.utime(path, (time.time() - days * DAY,) * 2)
    return path


async def test_old_files_go_unless_a_card_or_an_unsent_post_needs_them(world, tmp_path):
    rt, space = world.rt, world.workspace
    await world.card("write_file", path="long.txt", content="line\n" * 2000)
    [whole_card] = rt.artifacts.folder.iterdir()
    unsent = rt.artifacts.save("x")
    post = Post(files=(File(name="a", path=str(unsent)),))
    await rt.store.run(outbox.put, Address.parse("slack:U1"), post)
    kept = [
        *(aged(path, 99) for path in (whole_card, unsent, space / "mine.tmp")),
        aged(space / "attachments/2020-01-01/sent.pdf", 999),
        aged(space / ".sayso-0123456789ab.tmp", 0),
        aged(tmp_path / "elsewhere/.sayso-0123456789ab.tmp", 99),
        aged(world.home / "backups/mine.zip", 99),
        aged(rt.artifacts.save("x"), 20),
    ]
    (space / "attachments/2020-01-02").symlink_to(tmp_path / "elsewhere")
    gone = [
        aged(rt.artifacts.save("x"), 31),
        aged(space / "deep/.sayso-0123456789ab.tmp", 1),
        aged(world.home / "terminal.log.1", 31),
        aged(world.home / "backups/before-format-2.zip", 91),
    ]
    await world.skip(150)
    await world.telegram.wait_for(lambda: not any(path.exists() for path in gone), PATIENCE)
    assert [path for path in kept if not path.exists()] == []


async def test_spent_rows_go_in_batches(world, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 1)
    store = world.rt.store
    world.script(ToolCall("write_file", {"path": "a.txt", "content": "A"}), "Done")
    card = (await world.say("See https://example.com/a and https://example.com/b"))[-1]
    await world.press(card, next(b.label for b in card.buttons if "task" in b.label))
    card = await world.card("write_file", path="b.txt", content="B")
    await world.press(card, next(b.label for b in card.buttons if "Always" in b.label))
    await store.run(lambda tx: tx.insert(drafts, conversation_id=1, name="plan", content={}))
    await store.run(outbox.put, Address.parse("slack:U1"), "Slack is not set up")

    def left(tx):
        unsent = posts.select().where(posts.c.state == "pending")
        return [len(tx.all(q)) for q in (grants.select(), links.select(), unsent, drafts.select())]

    for days, expected in {
        0: [2, 2, 1, 1],
        8: [1, 2, 1, 1],
        23: [1, 0, 0, 1],
        60: [1, 0, 0, 0],
    }.items():
        world.travel(time.time() + days * DAY)
        await retention.sweep(world.rt)
        assert await store.run(left) == expected


async def test_sent_files_go_only_after_the_chosen_time_and_if_nothing_needs_them(start):
    world = await start(SAYSO_ATTACHMENT_RETENTION="90d")
    for name in ("old", "needed", "recent"):
        await world.say("Keep this", document=Upload(f"{name}.txt", b"Text"))
    [folder] = (world.workspace / "attachments").iterdir()
    await world.card("bash", command=f"rm attachments/{folder.name}/needed.txt")
    for name, days in {"old": 91, "needed": 91, "recent": 89, "not-sent": 91}.items():
        aged(folder / f"{name}.txt", days)

    await retention.sweep(world.rt)
    assert sorted(path.stem for path in folder.iterdir()) == ["needed", "not-sent", "recent"]
    assert len(await world.rt.store.run(uploads.recorded)) == 2

    await world.restart(SAYSO_ATTACHMENT_RETENTION="off")
    aged(folder / "recent.txt", 999)
    await retention.sweep(world.rt)
    assert (folder / "recent.txt").exists()


@pytest.mark.parametrize("typed", ["6m", "0", "3 months", "23h", "1y", "9999999d"])
def test_a_retention_that_is_not_in_days_is_refused(typed):
    with pytest.raises(UserError, match=r"from 1d to 3660d.*in days, or `off`.*=90d"):
        Settings({uploads.RETENTION.name: typed})[uploads.RETENTION]
