"""Home: what waits for you."""

from aiohttp import web

from bot.commands import Request, inbox
from bot.console.visit import Routes, Visit
from core.chat.address import Address
from core.chat.people import Person
from core.chat.posts import Post
from core.operations import approvals
from core.runtime import Runtime
from core.store.db import Tx

routes = Routes()


@routes.page("/")
async def home(visit: Visit) -> web.Response:
    return await visit.render("home.html", cards=await visit.read(_cards))


def _cards(tx: Tx, rt: Runtime, person: Person) -> dict[str | None, Post]:
    request = Request(tx, rt, person, Address.parse(person.id), "", None)
    return {wait.card: inbox.card_of(request, wait) for wait in request.do(approvals.pending)}
