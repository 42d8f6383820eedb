"""Idempotency for tools that make outward changes, so that nothing is done twice.

    class Post(idempotency.Keyed):
        text: str

    async def find_post(args: Post, ctx: Context, attempt: idempotency.Attempt) -> Result | None:
        ...  # Look for `attempt.token` at the provider. Give the receipt if it is there.

    @idempotency.tool(POSTING, assess=..., preview=..., check=find_post)
    async def post(args: Post, ctx: Context, attempt: idempotency.Attempt) -> Result:
        '''The description.'''
        ...  # Send, with `attempt.token` as the id or in the metadata. Give the receipt.

The function raises ToolError("uncertain", ...) if the change may have arrived. Any other ToolError
says that nothing happened, and frees the key.

If the model gives no key, one is made from the arguments and the request. A request is one run,
since the person last wrote to it. So a model that repeats a call gets the first receipt back, while
a person who asks again, or tomorrow's run of an automation, makes a new change.
"""

import logging
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Generic, TypeVar

from pydantic import Field
from sqlalchemy import func, select

from core.errors import UserError
from core.records import Record
from core.runs import calls, outcomes
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.agent import messages
from core.store.tables.outward import attempts
from core.times import DAY
from core.tools import tool as tools
from core.tools.context import Context
from core.tools.tool import Tool
from core.types.input import Input
from core.types.policy import Assessment, Policy, Preview
from core.types.results import Result, ToolError

log = logging.getLogger(__name__)

KEEP = 30 * DAY


class Keyed(Input):
    idempotency_key: str = Field(
        "", max_length=200, coerce_numbers_to_str=True, description="The same key never acts twice"
    )


class Attempt(Record):
    """The stored record of one outward change."""

    id: int
    key: str
    payload: str  # A digest of the asker, the tool and the arguments.
    token: str  # 32 hex digits, the same for every try of one change.
    receipt: Result | None  # None while the outcome is unknown.
    started_at: float  # Of the first try.


A = TypeVar("A", bound=Keyed)


def tool(
    policy: Policy,
    *,
    preview: Callable[[Any, Context], Awaitable[Preview]],
    assess: Callable[[Any, Context], Awaitable[Assessment]] | None = None,
    check: Callable[[Any, Context, Attempt], Awaitable[Result | None]] | None = None,
    timeout: float = tools.DEFAULT_TIMEOUT,
) -> Callable[[Callable[[A, Context, Attempt], Awaitable[Result]]], Tool]:
    """Make a tool as `core.tools.tool.tool` does, but one whose change is never made twice.

    `check` looks for an earlier attempt at the provider. It may be called before any card is shown,
    when `ctx.pin` is still empty.
    """

    def build(send: Callable[[A, Context, Attempt], Awaitable[Result]]) -> Tool:
        change = _Change(send.__name__, send, preview, check)
        described = tools.tool(policy, assess=assess, timeout=timeout)(send)  # type: ignore[arg-type]
        return replace(described, run=change.run, preview=change.preview)

    return build


def is_known(tx: Tx, token: str) -> bool:
    """Tell whether a token belongs to one of Sayso's own attempts."""
    return bool(token and tx.one(attempts.select().where(attempts.c.token == token)))


def _sweep(tx: Tx) -> None:
    tx.delete(attempts, attempts.c.started_at < tx.now - KEEP)


@dataclass(frozen=True)
class _Change(Generic[A]):
    name: str
    send: Callable[[A, Context, Attempt], Awaitable[Result]]
    show: Callable[[A, Context], Awaitable[Preview]]
    check: Callable[[A, Context, Attempt], Awaitable[Result | None]] | None

    async def preview(self, args: A, ctx: Context) -> Preview | Result:
        earlier = await ctx.rt.store.run(self._earlier, args, ctx)
        if earlier and (replay := await self._replay(args, ctx, earlier)):
            return replay
        shown = await self.show(args, ctx)
        if not earlier:
            return shown
        doubt = f"again (the try of {_when(ctx, earlier)} may have worked)"
        return shown.but(title=f"{shown.title}, {doubt}", pin=shown.pin | {"again": earlier.id})

    async def run(self, args: A, ctx: Context) -> Result:
        attempt, is_new = await ctx.rt.store.run(self._begin, args, ctx)
        if not is_new:
            if replay := await self._replay(args, ctx, attempt):
                return replay
            if ctx.pin.get("again") != attempt.id:
                cause = f"The same was tried on {_when(ctx, attempt)}, with an unknown outcome."
                return outcomes.uncertain(f"{cause} It was not tried again.")
        try:
            receipt = await self.send(args, ctx, attempt)
        except (ToolError, UserError) as error:
            if not isinstance(error, ToolError) or error.code != calls.UNCERTAIN:
                if is_new:
                    await ctx.rt.store.run(lambda tx: tx.delete(attempts, attempt.id))
                raise
            if not (found := await self._find_receipt(args, ctx, attempt)):
                return outcomes.uncertain(error.message)
            receipt = found
        await ctx.commit(lambda tx: self._settle(tx, args, ctx, attempt, receipt))
        return receipt

    async def _replay(self, args: A, ctx: Context, attempt: Attempt) -> Result | None:
        """Return the receipt of an earlier attempt, if it is known to have worked."""
        if not (receipt := attempt.receipt or await self._find_receipt(args, ctx, attempt)):
            return None
        if not attempt.receipt:
            await ctx.rt.store.run(self._settle, args, ctx, attempt, receipt)
        return receipt.but(
            content=f"Already done on {_when(ctx, attempt)}, so not repeated. {receipt.content}\n"
            "If the person wants it a second time, give a new idempotency_key.",
            summary=f"Already done: {receipt.summary or receipt.content}",
            effect="",
        )

    async def _find_receipt(self, args: A, ctx: Context, attempt: Attempt) -> Result | None:
        try:
            return await self.check(args, ctx, attempt) if self.check else None
        except (ToolError, UserError) as error:
            log.warning("Could not check whether %s took effect: %s", self.name, error)
            return None

    def _digests(self, tx: Tx, args: A, ctx: Context) -> tuple[str, str]:
        """Compute the digests of a call's idempotency key and of its payload."""
        whose = f"{ctx.run.spec.person} {self.name}"
        plain = args.model_dump(mode="json", exclude={"idempotency_key"}, exclude_defaults=True)
        payload = calls.fingerprint(whose, plain)
        if args.idempotency_key:
            return calls.fingerprint(whose, {"key": args.idempotency_key}), payload
        c = messages.c
        own = (c.conversation_id == ctx.run.conversation_id) & c.person.is_not(None)
        request = [ctx.run.task_id, tx.scalar(select(func.max(c.id)).where(own))]
        return calls.fingerprint(payload, {"request": request}), payload

    def _earlier(self, tx: Tx, args: A, ctx: Context) -> Attempt | None:
        """Find the attempt with this key, or one of the same change with an unknown outcome."""
        key, payload = self._digests(tx, args, ctx)
        row = tx.one(attempts.select().where(attempts.c.key == key))
        if row and row.payload != payload:
            raise ToolError(
                "idempotency_conflict",
                f"The key {args.idempotency_key!r} was already used with other arguments.",
                "Nothing was done. If this is a new change, give a new key or none.",
            )
        unknown = (attempts.c.payload == payload) & attempts.c.receipt.is_(None)
        if ctx.run.spec.unattended:  # Finding yesterday's message is no reason to skip today's.
            unknown &= attempts.c.task_id == ctx.run.task_id
        row = row or tx.one(attempts.select().where(unknown).order_by(attempts.c.id.desc()))
        return Attempt.model_validate(row) if row else None

    def _begin(self, tx: Tx, args: A, ctx: Context) -> tuple[Attempt, bool]:
        if earlier := self._earlier(tx, args, ctx):
            return earlier, False
        key, payload = self._digests(tx, args, ctx)
        values = {"token": secrets.token_hex(16), "task_id": ctx.run.task_id, "started_at": tx.now}
        new = tx.insert(attempts, key=key, payload=payload, **values)
        return Attempt.model_validate(tx.get(attempts, new)), True

    def _settle(self, tx: Tx, args: A, ctx: Context, attempt: Attempt, receipt: Result) -> Result:
        """Store the receipt under the key of the first try, and under the key of this one."""
        tx.update(attempts, attempt.id, receipt=receipt)
        key, _ = self._digests(tx, args, ctx)
        if not tx.one(attempts.select().where(attempts.c.key == key)):
            same = attempt.model_dump(include={"payload", "token", "started_at"})
            tx.insert(attempts, key=key, task_id=ctx.run.task_id, receipt=receipt, **same)
        return receipt


def _when(ctx: Context, attempt: Attempt) -> str:
    return f"{datetime.fromtimestamp(attempt.started_at, ctx.zone):%a %d %b %H:%M}"


def install(rt: Runtime) -> None:
    rt.shared(Hooks).sweepers.append(_sweep)
