"""Reaching the owner or a named chat: now, with `notify`, or through /inbox."""

import re
from datetime import datetime, time, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field, GetPydanticSchema
from pydantic_core import CoreSchema, core_schema
from sqlalchemy import func, select

from core.chat import chats, ids, names, outbox, people
from core.chat.address import Address
from core.chat.people import Person
from core.chat.posts import Button, Pending, Post, markdown, note, say
from core.errors import Blocked, UserError, example
from core.runs.runs import RunSpec
from core.runtime import Runtime
from core.settings import Setting
from core.store.db import Tx
from core.store.tables.chat import chats as chat_rows
from core.store.tables.jobs import attention
from core.text import did_you_mean, show_call
from core.tools.context import Context
from core.tools.tool import Outcome, tool
from core.types.input import Input
from core.types.policy import Assessment, Policy, Preview, Target
from core.types.results import Result, ToolError
from jobs import delivery, phrases, stored
from jobs.automations import ONES_OWN
from jobs.definition import Definition, Word
from jobs.history import Text
from jobs.schedule import Schedule, instant, wall_time
from jobs.terms import Plan

MAX_OPEN = 50  # Requests for attention, from one person's runs.
SENDS = Policy(private=False, outward=True, outside=False)


def _parse_hours(text: str) -> tuple[time, time] | None:
    if text.lower() in ("", "off", "none"):
        return None
    ends = [
        phrases.clock_alone(f"{end}:00" if end.isdecimal() else end)
        for end in map(str.strip, re.split("-|\u2013| to ", text.lower()))
    ]
    if len(ends) != 2 or ends[0] is None or ends[1] is None or ends[0] == ends[1]:
        raise UserError("it must be two different times of day")
    return ends[0], ends[1]


QUIET_HOURS = Setting(
    "SAYSO_QUIET_HOURS", _parse_hours, "", "22:00-07:00", "`notify` waits until these hours end"
)


def _platform_names(_source: object, _handler: object) -> CoreSchema:
    return core_schema.literal_schema(list(ids.FORMATS))


PlatformName = Annotated[str, GetPydanticSchema(_platform_names)]


class Notify(Input):
    text: str = Field(min_length=1, max_length=3000)
    channel: PlatformName | None = Field(None, description="Default: this chat")
    chat: Word = Field("", description="Another chat: #channel, @person, a group's title or an id")
    urgent: bool = Field(False, description="Even in quiet hours")


class Attention(Input):
    text: str = Field(min_length=1, max_length=500)


def quiet_until(hours: tuple[time, time] | None, zone: ZoneInfo, now: float) -> float | None:
    """Give the time at which the quiet hours end, or None if it is not quiet now."""
    if not hours:
        return None
    (start, end), wall = hours, wall_time(now, zone)
    clock = wall.time()
    if not (start <= clock < end if start < end else clock >= start or clock < end):
        return None
    return instant(datetime.combine(wall.date() + timedelta(clock >= end), end), zone)


def _route(tx: Tx, args: Notify, ctx: Context) -> list[Address]:
    """List the addresses for a notification: first where it goes, and then the fallbacks."""
    if args.chat:  # The chat that the gate decided on, even if its name has changed hands since.
        named = Address.parse(ctx.assessment.targets[0].value)
        return [named, Address.parse(ctx.person.id)]
    if not args.channel:
        return [ctx.run.spec.address, Address.parse(ctx.person.id)]
    owners = sorted(people.owners(tx, ctx.rt.settings), key=lambda one: one not in ctx.person.ids)
    first_on = {address.channel: address for address in reversed([*map(Address.parse, owners)])}
    order = sorted(first_on, key=lambda name: (not _is_up(ctx.rt, name), name != args.channel))
    if not order:
        raise ToolError(
            "unavailable",
            "No owner is on a chat platform. Set SAYSO_OWNERS.",
            f"To write to this chat: {show_call('notify', text=...)}",
        )
    return [first_on[name] for name in order]


def _is_up(rt: Runtime, channel: str) -> bool:
    condition = rt.health.services.get(channel.title())
    return channel in rt.channels and not (condition and condition.problem)


def _named_chat(tx: Tx, args: Notify, ctx: Context) -> Address:
    """Find the chat that a call names. Raises UserError."""
    typed, known = args.chat.strip(), ctx.rt.shared(names.Names)
    if names.is_name(typed) or typed.partition(":")[0].lower() in ids.FORMATS:
        address = chats.resolve(tx, known.chat(tx, _on_channel(args), ctx.person.id))
    else:
        address = _titled(tx, typed, ctx.person)
    if args.channel not in (None, address.channel):
        raise UserError(f"{address} is not in {args.channel.title()}.").retry_with(channel=None)
    if address.channel not in ctx.rt.platforms_set_up:
        raise Blocked(f"{address.channel.title()} is not set up, so nothing can go to {address}.")
    return address


def _on_channel(args: Notify) -> str:
    """Give the chat's name, with its platform if `channel` says which that is."""
    typed = args.chat.strip()
    return f"{args.channel}:{typed}" if args.channel and typed.startswith(("@", "#")) else typed


def _titled(tx: Tx, title: str, asker: Person) -> Address:
    """Find a group by its whole title. Only an owner is shown the titles that come close."""
    present = chat_rows.select().where(chat_rows.c.title != "", chat_rows.c.moved_to.is_(None))
    groups = tx.all(present)
    found = [row.key for row in groups if row.title.casefold() == title.casefold()]
    if len(found) == 1:
        return Address.parse(found[0])
    if found:
        raise UserError(f"{title} could be {' or '.join(found[:10])}. Give the id.")
    near = did_you_mean(title, [row.title for row in groups if asker.is_owner])
    raise UserError(
        f"I know no group called {title!r}.{near} I learn a title when I am asked something there. "
        "Write a Slack channel as #name, and a person as @name."
    )


async def _assess(args: Notify, ctx: Context) -> Assessment:
    if args.chat:
        await ctx.rt.shared(names.Names).look_up([_on_channel(args)], ctx.person.id)
        with example(chat=str(ctx.run.spec.address)):
            first = await ctx.rt.store.run_light(_named_chat, args, ctx)
        target = Target(kind="recipient", value=str(first))
    else:
        first = (await ctx.rt.store.run_light(_route, args, ctx))[0]
        target = Target(kind="recipient", value=args.channel or "here")
    wakes = args.urgent and ctx.rt.settings[QUIET_HOURS]
    if first == ctx.run.spec.address and not wakes:
        return Assessment(policy=ONES_OWN, targets=(target,) * bool(args.chat))
    why = "it may disturb you during your quiet hours" if wakes else "it writes to another chat"
    assessment = Assessment(policy=SENDS, reason=why, targets=(target,))
    # Whoever allowed all of `notify` meant messages to the owner, not to anyone who can be named.
    return assessment.but(grantable="named") if args.chat else assessment


async def _preview(args: Notify, ctx: Context) -> Preview:
    whom = f"the owner in {args.channel.title()}" if args.channel else "this chat"
    if args.chat:
        to = Address.parse(ctx.assessment.targets[0].value)
        whom = await ctx.rt.store.run_light(names.label, to.chat_key)
        whom += f", in the thread {to.thread}" * bool(to.thread)
    whom += ", urgently, even in quiet hours" * args.urgent
    return Preview(title=f"Notify {whom}", body=args.text, subject=args.text)


@tool(SENDS, assess=_assess, preview=_preview)
async def notify(args: Notify, ctx: Context) -> Outcome:
    """Send a message now: to this chat, to another `chat`, or to the owner on a `channel`."""

    def send(tx: Tx) -> Result | str:
        first, *others = _route(tx, args, ctx)
        fallback, zone = str(others[0]) if others else None, chats.zone(tx, ctx.rt.settings, first)
        sender = ctx.run.spec.label or ctx.person.name
        signed = ctx.run.spec.label or first != ctx.run.spec.address
        post = say(markdown(args.text), *[note(f"From {sender}")] * bool(signed))
        detour = args.channel and first.channel != args.channel
        where = f"{first}, since {args.channel} cannot be reached" if detour else first
        # A note would start a conversation in a named chat, on behalf of the job's maker.
        elsewhere = args.chat and first != ctx.run.spec.address
        if not elsewhere and (job := stored.of_run(tx, ctx.run)):
            delivery.note_in_chat(tx, job, first, Text(text=args.text, outside=ctx.outside))
        if not args.urgent and (end := quiet_until(ctx.rt.settings[QUIET_HOURS], zone, tx.now)):
            schedule = Schedule(timezone=zone.key, at=end)
            _hold(tx, post, RunSpec(person=ctx.person.id, address=first), fallback, schedule)
            return f"Held for the quiet hours. On {schedule.show(end, tx.now)} it goes to {where}."
        outbox.put(
            tx, first, post, asker=fallback, report=ctx.run.spec.unattended and not args.urgent
        )
        return Result(content=f"Sent to {where}.", effect=f"Sent a notification: “{args.text}”")

    return await ctx.commit(send)


def _hold(tx: Tx, post: Post, spec: RunSpec, fallback: str | None, until: Schedule) -> None:
    """Store a notification as a job that posts it later."""
    spec = spec.but(data=delivery.HeldNotice(post=post, fallback=fallback).model_dump())
    name = Definition(name="A held notification")
    stored.add(tx, Plan(kind="notice", definition=name, schedule=until, spec=spec))


@tool(ONES_OWN)
async def request_attention(args: Attention, ctx: Context) -> Outcome:
    """Put something that needs the owner, but not at once, on their /inbox list."""

    def add(tx: Tx) -> Result:
        source, theirs = ctx.run.spec.label or ctx.person.name, attention.c.person == ctx.person.id
        if tx.one(attention.select().where(theirs, attention.c.text == args.text)):
            return Result(content="That is already in /inbox.", effect="")
        if tx.scalar(select(func.count()).where(theirs)) >= MAX_OPEN:
            raise ToolError(
                "full", f"/inbox already has {MAX_OPEN} such requests.", "Say it in your answer."
            )
        tx.insert(attention, person=ctx.person.id, source=source, text=args.text, created_at=tx.now)
        return Result(content="Added to /inbox.", effect=f"Asked for attention: “{args.text}”")

    return await ctx.commit(add)


def requests(tx: Tx, person: Person) -> list[Pending]:
    """List the requests for attention that this person may act on, for /inbox."""
    return [
        Pending(
            text=f"🔔 {row.text} (from {row.source})",
            buttons=(Button(label="Done", command=f"inbox done {row.id}"),),
        )
        for row in tx.all(attention.select().order_by(attention.c.id))
        if person.may_act_for(row.person)
    ]


def dismiss(tx: Tx, person: Person, request_id: int) -> None:
    row = tx.get(attention, request_id)
    if row and person.may_act_for(row.person):
        tx.delete(attention, request_id)


TOOLS = [notify, request_attention]
