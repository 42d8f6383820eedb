"""The `queues` group: bounded, expiring JSON hand-off between agents."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import Field
from sqlalchemy import func, select

from core.runs import untrusted
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.queues import queue_items as items
from core.store.tables.queues import queues
from core.text import count, show_call, similar
from core.times import DAY, parse_duration, show_duration
from core.tools.context import Context
from core.tools.registry import Registry
from core.tools.tool import Outcome, tool
from core.types.input import Input
from core.types.policy import LOCAL_READ, Assessment, Policy, Preview
from core.types.results import Result, ToolError

MAX_QUEUES, MAX_ITEMS, MAX_ITEM_BYTES = 100, 1000, 16_000
PAGE_BYTES = 48_000
DEFAULT_ITEMS, DEFAULT_LIFETIME, LONGEST_LIFETIME = 100, DAY, 30 * DAY
FREE = Policy(asks=False, outward=False, outside=False)


class Named(Input):
    name: str = Field("default", pattern=r"^[\w.-]{1,64}$")


class Create(Named):
    max_items: int = Field(DEFAULT_ITEMS, ge=1, le=MAX_ITEMS)
    ttl: str = Field("1d", max_length=40, description="How long an item lasts, up to 30d")


async def _assess_create(args: Create, ctx: Context) -> Assessment:
    """A shorter lifetime drops later items before anyone takes them."""
    queue = await ctx.rt.store.run_light(lambda tx: tx.get(queues, args.name))
    shortens = queue is not None and parse_duration(args.ttl) < queue.lifetime
    return Assessment(policy=FREE.but(destroys=shortens), risk="dropping its items sooner")


async def _preview_create(args: Create, ctx: Context) -> Preview:
    most, lifetime = count(args.max_items, "item"), show_duration(parse_duration(args.ttl))
    return Preview(title=f"Have the queue {args.name} hold up to {most}, for {lifetime} each")


@tool(FREE, assess=_assess_create, preview=_preview_create)
async def queue_create(args: Create, ctx: Context) -> Outcome:
    """Make a queue with limits of its own, or change them. The first put makes one too."""
    lifetime = parse_duration(args.ttl)
    if lifetime > LONGEST_LIFETIME:
        raise ToolError("invalid_arguments", "An item lasts 30 days at most.").retry_with(ttl="30d")

    def create(tx: Tx) -> str:
        _use(tx, args.name)
        tx.update(queues, args.name, max_items=args.max_items, lifetime=lifetime)
        return f"{args.name} holds {count(args.max_items, 'item')} for {show_duration(lifetime)}."

    return await ctx.commit(create)


class Put(Named):
    item: Any = Field(description="Any JSON, up to 16 KB")


@tool(FREE)
async def queue_put(args: Put, ctx: Context) -> Outcome:
    """Add an item to the end of a queue."""
    text = json.dumps(args.item, ensure_ascii=False)
    if len(text.encode(errors="replace")) > MAX_ITEM_BYTES:
        raise ToolError("too_large", "An item may have 16 KB at most.", "Split it.")

    def put(tx: Tx) -> Result:
        queue, size = _use(tx, args.name), _size(tx, args.name)
        if size >= queue.max_items:
            advice = f"Take some first, with {show_call('queue_take', name=args.name)}."
            raise ToolError("queue_full", f"{args.name} is full, at {size}.", advice)
        expires_at = tx.now + queue.lifetime
        tx.insert(items, queue=args.name, json=text, outside=ctx.outside, expires_at=expires_at)
        held = f"Added. {args.name} holds {count(size + 1, 'item')}."
        return Result(content=held, effect=f"Added an item to the queue {args.name}")

    return await ctx.commit(put)


class Take(Named):
    count: int = Field(1, ge=1, le=50)


@tool(FREE)
async def queue_take(args: Take, ctx: Context) -> Outcome:
    """Remove and return the oldest items. Each item is taken once."""

    def take(tx: Tx) -> Result:
        rows = _oldest(tx, args.name, args.count, after=0)
        tx.delete(items, items.c.id.in_([row.id for row in rows]))
        left = f"{_size(tx, args.name)} left in {args.name}."
        effect = f"Took {count(len(rows), 'item')} from the queue {args.name}" * bool(rows)
        return _shown(rows, left + _unknown(tx, args.name, "queue_take")).but(effect=effect)

    return await ctx.commit(take)


class Page(Named):
    limit: int = Field(20, ge=1, le=100)
    cursor: int = Field(0, ge=0, lt=2**62)


@tool(LOCAL_READ)
async def queue_list(args: Page, ctx: Context) -> Result:
    """Look at a queue's items without taking them."""

    def look(tx: Tx) -> Result:
        rows = _oldest(tx, args.name, args.limit, args.cursor)
        more = rows and _oldest(tx, args.name, 1, rows[-1].id)
        size = f"{args.name} holds {count(_size(tx, args.name), 'item')}."
        size += _unknown(tx, args.name, "queue_list")
        return _shown(rows, f"{size} For more, use cursor {rows[-1].id}." if more else size)

    return await ctx.rt.store.run(look)


@tool(LOCAL_READ)
async def queue_names(args: Input, ctx: Context) -> str:
    """List the queues and how full they are."""

    def describe(tx: Tx) -> list[str]:
        rows = tx.all(queues.select().order_by(queues.c.name))
        return [f"{row.name}: {_size(tx, row.name)} of {row.max_items}" for row in rows]

    return "\n".join(await ctx.rt.store.run(describe)) or "There are no queues."


async def _preview_clear(args: Named, ctx: Context) -> Preview:
    size = await ctx.rt.store.run_light(_size, args.name)
    return Preview(title=f"Empty the queue {args.name}, which holds {count(size, 'item')}")


@tool(FREE.but(destroys=True), preview=_preview_clear)
async def queue_clear(args: Named, ctx: Context) -> Outcome:
    """Drop every item of a queue."""

    def clear(tx: Tx) -> Result:
        _sweep(tx)
        dropped = tx.delete(items, items.c.queue == args.name)
        said = f"Dropped {count(dropped, 'item')}.{_unknown(tx, args.name, 'queue_clear')}"
        return Result(content=said, effect=f"Emptied the queue {args.name}" * bool(dropped))

    return await ctx.commit(clear)


def _use(tx: Tx, name: str) -> Any:
    """Return a queue's row, creating the queue if need be, and note that it was used."""
    _sweep(tx)
    if not tx.update(queues, name, used_at=tx.now):
        if tx.scalar(select(func.count()).select_from(queues)) >= MAX_QUEUES:
            raise ToolError(
                "too_many", f"There are {MAX_QUEUES} queues.", "Call queue_names(), and use one."
            )
        defaults = {"max_items": DEFAULT_ITEMS, "lifetime": DEFAULT_LIFETIME}
        tx.insert(queues, name=name, used_at=tx.now, **defaults)
    return tx.get(queues, name)


def _unknown(tx: Tx, name: str, tool: str) -> str:
    """Point out a likely misspelling. It is no error, since a taker may come before any put."""
    near = [] if tx.get(queues, name) else similar(name, tx.scalars(select(queues.c.name)))
    call = near and show_call(tool, name=near[0])
    return f" No queue has that name. If you mean {near[0]}, call {call}." if near else ""


def _size(tx: Tx, name: str) -> int:
    held = select(func.count()).where(items.c.queue == name, items.c.expires_at > tx.now)
    return int(tx.scalar(held))


def _oldest(tx: Tx, name: str, limit: int, after: int) -> list[Any]:
    """Fetch the oldest items after the id `after`, as many as fit in one result."""
    fresh = items.select().where(items.c.queue == name, items.c.expires_at > tx.now)
    rows, room = [], PAGE_BYTES
    for row in tx.all(fresh.where(items.c.id > after).order_by(items.c.id).limit(limit)):
        room -= len(row.json.encode()) + 2
        if room < 0:
            break
        rows.append(row)
    return rows


def _shown(rows: Sequence[Any], foot: str) -> Result:
    outside = untrusted.join(*(row.outside for row in rows))
    return Result(content=f"[{', '.join(row.json for row in rows)}]\n{foot}", outside=outside)


def _sweep(tx: Tx) -> None:
    tx.delete(items, items.c.expires_at <= tx.now)
    tx.delete(queues, queues.c.used_at < tx.now - LONGEST_LIFETIME)


def install(rt: Runtime) -> None:
    rt.shared(Hooks).sweepers.append(_sweep)
    tools = [queue_create, queue_names, queue_put, queue_take, queue_list, queue_clear]
    rt.shared(Registry).add("queues", "handing JSON between agents", tools)
