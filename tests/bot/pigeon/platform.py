"""The smallest chat platform: messages are files in a folder. CONTRIBUTING.md points here."""

import asyncio
from pathlib import Path

from bot.platform import Platform
from core.chat.address import Address
from core.chat.channel import Channel, Incoming
from core.chat.ids import IdFormat
from core.health import Finding
from core.settings import Setting

LOFT = Setting("PIGEON_LOFT", str, "", "/srv/loft", "The folder of messages")
API_URL = Setting("PIGEON_API_URL", str, "", "http://localhost:1", "Its server")


class Pigeon(Channel):
    name = "pigeon"

    def __init__(self, rt):
        self.rt, self.loft = rt, Path(rt.settings[LOFT])

    async def listen(self, desk):
        self.rt.health.up("Pigeon")
        while True:
            for file in sorted(self.loft.glob("*.in")):
                sender = f"pigeon:{file.name.partition('.')[0]}"
                key, home = f"pigeon:{file.name}", Address.parse(sender)
                await desk.receive(Incoming(key, home, sender, "A fancier", file.read_text()))
                file.unlink()
            await asyncio.sleep(0.02)

    def render(self, post):
        return ["\n".join(block.text for block in post.blocks)]

    async def send(self, address, part):
        with (self.loft / f"{address.chat}.out").open("a") as file:
            file.write(f"{part}\n")
        return "sent"

    async def edit(self, address, ref, part):
        await self.send(address, part)

    async def delete(self, address, ref):
        pass


async def check(rt):
    return "the loft"


async def diagnose(rt):
    yield Finding("ok", "Pigeon", await check(rt))


PLATFORM = Platform(
    name="pigeon",
    ids=IdFormat("[a-z]+", "ada", "#?[a-z]+", "#flock"),
    tokens=(LOFT,),
    api_url=API_URL,
    connect=lambda rt: Pigeon(rt) if rt.settings[LOFT] else None,
    interview=lambda ask: ask(LOFT, "Folder"),
    check=check,
    diagnose=diagnose,
)


def install(rt):
    rt.settings.declare(*PLATFORM.settings)
