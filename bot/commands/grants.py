"""Listing and revoking what "Allow" has saved."""

from sqlalchemy import select

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat.posts import Button, Post, note, text, title
from core.errors import UserError
from core.runtime import Runtime
from core.store.tables.agent import calls, runs
from core.store.tables.gate import grants
from core.text import one_line, visible
from core.types.rules import Rule

PAGE = 8


def manage(request: Request) -> Reply:
    tx, after = request.tx, 0
    match request.args.lower().split():
        case []:
            pass
        case ["after", number] if _is_id(number):
            after = int(number)
        case ["revoke", "all"]:
            tx.delete(grants, grants.c.id > 0)
        case ["revoke", number] if _is_id(number):
            if not tx.delete(grants, int(number)):
                raise UserError(f"There is no grant {number}. /grants lists them.")
        case _:
            raise UserError("Use /grants, /grants revoke NUMBER or /grants revoke all.")
    return Replace(_page(request, after))


def _page(request: Request, after: int) -> Post:
    c = grants.c
    active = select(runs.c.id).where(runs.c.state == "active")
    unfinished = select(calls.c.run_id).where(calls.c.run_id == c.run_id, ~calls.c.settled)
    in_force = c.run_id.is_(None) | c.run_id.in_(active) | unfinished.exists()
    rows = request.tx.all(
        grants.select().where(in_force, c.id > after).order_by(c.id).limit(PAGE + 1)
    )
    if not rows:
        return Post(blocks=(text("There are no grants. “Always allow” on a card makes one."),))
    lines = []
    for row in rows[:PAGE]:
        words = one_line(visible(Rule.model_validate(row.rule).words), 260)
        holder = f", for {one_line(row.holder_name, 60)}" if row.holder_name else ""
        lines.append(f"{row.id}. {words}{holder}{' (this task only)' if row.run_id else ''}")
    revoke = [Button(label=f"Revoke {r.id}", command=f"grants revoke {r.id}") for r in rows[:PAGE]]
    buttons = [tuple(revoke[i : i + 4]) for i in range(0, len(revoke), 4)]
    if len(rows) > PAGE:
        buttons.append((Button(label="More", command=f"grants after {rows[PAGE - 1].id}"),))
    blocks = (title("These run without asking"), text("\n".join(lines)), note("/grants revoke all"))
    return Post(blocks=blocks, buttons=tuple(buttons))


def _is_id(word: str) -> bool:
    return word.isdecimal() and len(word) < 12


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command(
            "grants", "List and revoke grants", manage, "[revoke NUMBER]", "owner", private=True
        )
    )
