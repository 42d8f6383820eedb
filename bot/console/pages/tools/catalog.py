"""The catalog of tools with the owners' choices, and the skills."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from aiohttp import web

from bot.console.visit import Routes, Visit
from core.gate.overrides import CHOICES
from core.operations import skills, tools
from core.tools.registry import Registry

routes = Routes()

PAGE = 40


@routes.page("/tools")
async def catalog(visit: Visit) -> web.Response:
    search = visit["q"].strip()
    found, saved = await visit.read(tools.catalog, search), await visit.read(tools.list_overrides)
    groups = {name: list(ones) for name, ones in groupby(found, lambda tool: tool.group)}
    return await visit.render(
        "tools/catalog.html",
        **_paged(visit, found if search else list(groups)),
        search=search,
        groups=groups,
        about=visit.rt.shared(Registry).groups,
        saved=saved,
        chosen={one.pattern: one.choice for one in saved},
        choices=CHOICES,
    )


@routes.page("/tools/skills")
async def list_skills(visit: Visit) -> web.Response:
    every, words = await visit.read(skills.list_skills), visit["q"].lower().split()
    found = [skill for skill in every if skill.matches(words)]
    return await visit.render("tools/skills.html", **_paged(visit, found), has_any=bool(every))


def _paged(visit: Visit, rows: Sequence[object]) -> dict[str, Any]:
    end = visit.number("after") + PAGE
    return {"rows": rows[end - PAGE : end], "more": end if len(rows) > end else 0}
