"""Reading facts, and changing them in two steps: plan, then commit."""

from collections.abc import Iterable, Sequence
from functools import partial

from pydantic import Field
from sqlalchemy import select

from core.chat import outbox
from core.chat.posts import Button, note, say
from core.gate import reasons
from core.memory import (
    auto_save,
    fact_changes,
    facts,
    privacy,
    recall,
    search,
    tokenizer,
    transcript,
)
from core.memory.fact_changes import Change, Plan, Step
from core.memory.facts import Fact, Origin
from core.memory.privacy import Audiences
from core.runs import calls, links, runs, untrusted, waits
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.store.db import Tx
from core.store.tables.agent import messages
from core.store.tables.memory import facts as rows
from core.text import clip, count, show_call, visible
from core.tools.context import Context
from core.tools.registry import Registry
from core.tools.tool import Outcome, tool
from core.types.input import Input
from core.types.policy import ALL_LINES, PUBLIC_LOCAL_READ, Assessment, Policy, Preview
from core.types.results import Result, ToolError

MAX_CHANGES = 30
MAX_EVENTS = 50
MAX_SOURCES = 5
BUTTONS_IN_A_ROW = 3
NO_OTHER_WAY = "Do not save it another way. If they want it kept, they say “Remember that …”."
COMMIT = Policy(
    asks=False, private=False, personal=True, outward=False, outside=False, lasting=True
)


class SearchFacts(Input):
    query: str = Field("", max_length=500, description="Empty for the newest")
    area: str = Field("", max_length=100)
    limit: int = Field(10, ge=1, le=50)


@tool(PUBLIC_LOCAL_READ.but(searches=True))
async def search_facts(args: SearchFacts, ctx: Context) -> Result:
    """Search the facts that are remembered for this chat."""
    store = ctx.rt.store
    who = await store.run_light(privacy.audiences, ctx.rt, ctx.run)
    if args.query.strip():
        prefixes = [f"{args.area}/"] if args.area else None
        hits = await search.find(
            ctx.rt, search.Query("fact", args.query, who.visible, args.limit, prefixes)
        )
        return await store.run_light(lambda tx: _listing(tx, facts.of_hits(tx, hits, who)))
    wanted = [facts.current(who), *([rows.c.area == args.area] if args.area else [])]
    return await store.run_light(
        lambda tx: _listing(tx, facts.where(tx, *wanted, limit=args.limit))
    )


class DueReviews(Input):
    limit: int = Field(MAX_CHANGES, ge=1, le=100)


@tool(PUBLIC_LOCAL_READ)
async def get_due_fact_reviews(args: DueReviews, ctx: Context) -> Result:
    """List temporary facts that are due to be confirmed (review) or ended (expire)."""

    def due(tx: Tx) -> Result:
        here = facts.current(privacy.audiences(tx, ctx.rt, ctx.run))
        return _listing(tx, facts.where(tx, here, rows.c.review_at <= tx.now, limit=args.limit))

    return await ctx.rt.store.run_light(due)


def _listing(tx: Tx, found: Sequence[Fact]) -> Result:
    return Result(
        content="\n".join(fact.show(tx.now) for fact in found) or "No facts found.",
        summary=count(len(found), "fact"),
        refs=tuple(fact.ref for fact in found),
    )


class OneFact(Input):
    id: str = Field(max_length=40)


@tool(PUBLIC_LOCAL_READ)
async def get_fact(args: OneFact, ctx: Context) -> Result:
    """Read one fact, with its latest change."""
    return await ctx.rt.store.run_light(_with_history, args.id, ctx, 1)


@tool(PUBLIC_LOCAL_READ)
async def get_fact_history(args: OneFact, ctx: Context) -> Result:
    """Every change to a fact: when, by whom and from which sources."""
    return await ctx.rt.store.run_light(_with_history, args.id, ctx, MAX_EVENTS)


def _with_history(tx: Tx, name: str, ctx: Context, limit: int) -> Result:
    who = privacy.audiences(tx, ctx.rt, ctx.run)
    fact = facts.get(tx, name, who)
    if facts.total(tx, rows.c.line == fact.line, rows.c.state == "forgotten"):
        advice = f"The person can see it with /memory {fact.name}, and erase it there."
        return Result(content=f"{fact.name} was forgotten. {advice}")
    events = facts.history(tx, ctx.rt.settings, fact, who, ctx.zone, limit)
    return Result(
        content="\n".join([fact.show(tx.now), *(entry for _, entry in events)]),
        summary=fact.name,
        refs=tuple(dict.fromkeys([fact.ref, *(ref for ref, _ in events)])),
    )


class PlanChanges(Input):
    changes: list[Change] = Field(min_length=1, max_length=MAX_CHANGES)


@tool(PUBLIC_LOCAL_READ)
async def plan_fact_changes(args: PlanChanges, ctx: Context) -> Result:
    """Check changes to memory and get a plan_id to commit. One short fact each, in the person's
    own words where you can. amend: it was wrong. supersede: it has changed. expire: it has ended.
    retract: forget it. review: it still holds. share: let everyone know it, only if asked to."""
    quoted = [bool(change.text) and await ctx.quoted(change.text) for change in args.changes]

    def plan(tx: Tx) -> Result:
        who = privacy.audiences(tx, ctx.rt, ctx.run)
        steps = fact_changes.check(tx, args.changes, quoted, who)
        remarks, alike = fact_changes.near_duplicates(tx, steps, who)
        saved = new_plan(tx, ctx, steps, who)
        ending = f"Nothing is saved until you call commit_fact_changes with plan_id p{saved.id}"
        shown = [*alike, *(step.before for step in steps if step.before)]
        return Result(
            content="\n".join([saved.preview, *remarks, ending]),
            summary=f"Planned {count(len(steps), 'change')}",
            refs=tuple(fact.ref for fact in shown),
        )

    return await ctx.rt.store.run(plan)


def new_plan(tx: Tx, ctx: Context, steps: Sequence[Step], who: Audiences) -> Plan:
    return fact_changes.save(tx, steps, who, _origin(tx, ctx), area_of(tx, ctx))


def is_ordered(tx: Tx, ctx: Context) -> bool:
    """Tell whether a call was typed by hand, or is made by a job whose scope allows it."""
    spec = runs.get(tx, ctx.run.task_id).spec
    return spec.kind != "chat" and auto_save.BEFORE_SUMMARY not in spec.data


def was_requested(tx: Tx, ctx: Context) -> bool:
    """Tell whether a change to memory was ordered, or the person's words may ask for one."""
    task = runs.get(tx, ctx.run.task_id)
    if task.spec.kind != "chat":
        return is_ordered(tx, ctx)
    return auto_save.has_request(transcript.own_words(tx, task))


def require_auto_save(tx: Tx, ctx: Context, advice: str = NO_OTHER_WAY) -> None:
    """Refuse a save that was not requested, if this person has turned such saves off."""
    is_direct = ctx.person.is_direct_chat(ctx.run.spec.address)
    if is_direct and not auto_save.is_on(tx, ctx.rt, ctx.person) and not was_requested(tx, ctx):
        message = "Not saved: saving without being asked is turned off."
        raise ToolError("skipped", message, advice)


def require_area(tx: Tx, ctx: Context, touched: Iterable[str]) -> None:
    if (area := area_of(tx, ctx)) and set(touched) - {area}:
        raise ToolError("denied", f"This run changes only the facts of the area {area}.")


def area_of(tx: Tx, ctx: Context) -> str:
    """Name the area that the run works in, if any. A subagent works in its parent's."""
    return str(runs.get(tx, ctx.run.task_id).spec.data.get(facts.AREA, ""))


def _origin(tx: Tx, ctx: Context) -> Origin:
    """Describe where a change comes from: who asked, in which message, and what was read."""
    run, c = ctx.run, messages.c
    theirs = (c.conversation_id == run.conversation_id, c.run_id == run.id, c.person.is_not(None))
    read = [call.result for call in calls.of_run(tx, run.id) if not call.writes]
    refs = (ref for result in reversed(read) if result for ref in result.refs)
    sources = dict.fromkeys(clip(ref, 200) for ref in refs if not ref.startswith("fact:"))
    alone = ctx.person.is_direct_chat(run.spec.address)
    return Origin(
        person=ctx.person.id,
        chat=ctx.person.id if alone else run.spec.address.chat_key,
        label=run.spec.label,
        run_id=run.id,
        message_id=tx.scalar(select(c.id).where(*theirs).order_by(c.id.desc()).limit(1)),
        sources=tuple(sources)[:MAX_SOURCES],
        outside=ctx.outside,
    )


class Commit(Input):
    plan_id: str = Field(max_length=16)


def _plan(tx: Tx, args: Commit, ctx: Context) -> Plan:
    """Load the plan to commit, refusing one that is stale or outside the run's area."""
    who = privacy.audiences(tx, ctx.rt, ctx.run)
    plan = fact_changes.get(tx, args.plan_id, who, ctx.person.ids)
    require_area(tx, ctx, [plan.area, *(step.before.area for step in plan.steps if step.before)])
    if not plan.outcome:
        fact_changes.require_fresh(tx, plan, who)
        if any(step.action == "create" for step in plan.steps):
            require_auto_save(tx, ctx)
        for step in plan.steps:
            if step.before and step.text:
                call = show_call("remember", text=step.text, replaces=step.before.name, asked=True)
                require_auto_save(tx, ctx, f"Only if they told you to correct it, call {call}.")
    return plan


async def _assess(args: Commit, ctx: Context) -> Assessment:
    plan = await ctx.rt.store.run_light(_plan, args, ctx)
    if plan.outcome:
        return Assessment(policy=COMMIT.but(lasting=False))
    return assessment(plan.steps, ctx, plan.origin.outside)


def assessment(steps: Sequence[Step], ctx: Context, outside: str | None = None) -> Assessment:
    """Tell the gate what these steps do. `outside` is what had been read when they were planned."""
    lasting = not all(map(_is_the_persons_own, steps))
    publishes = any(step.publishes for step in steps)
    own = all(step.before.is_own(ctx.person) for step in steps if step.before)
    read = untrusted.foreign(outside, ctx.person.ids)
    # It may be committed in another conversation. In a marked one, the gate asks by itself.
    carried = lasting and bool(read) and not ctx.has_read_outside
    reason = f"it was planned after reading {reasons.has_read(read)}" if read and carried else ""
    return Assessment(
        policy=COMMIT.but(lasting=lasting, personal=own, asks=carried, widens=publishes),
        reason="everyone who uses Sayso could then read it" if publishes else reason,
        grantable="never",
    )


def _is_the_persons_own(step: Step) -> bool:
    """Tell whether a step saves their words, on the subject of any fact that those replace.

    Otherwise a web page could get a fact dropped unasked, or overwritten with "Read this".
    """
    old = tokenizer.gist(step.before.text if step.before else step.text)
    return step.quoted and bool(old & tokenizer.gist(step.text))


async def _preview(args: Commit, ctx: Context) -> Preview:
    plan = await ctx.rt.store.run_light(_plan, args, ctx)
    title = f"Make {count(len(plan.steps), 'change')} to memory"
    return Preview(title=title, body=plan.preview, unfolded=ALL_LINES)


@tool(COMMIT, assess=_assess, preview=_preview)
async def commit_fact_changes(args: Commit, ctx: Context) -> Outcome:
    """Apply a plan, all of it or nothing. Safe to repeat."""

    def commit(tx: Tx) -> Result:
        plan = _plan(tx, args, ctx)
        if plan.outcome:
            return Result(content=f"Already committed: {plan.outcome}.", effect="")
        result, left = apply(tx, ctx, plan)
        tell(tx, ctx, plan.steps, left)
        return result

    return await ctx.commit(commit)


def tell(tx: Tx, ctx: Context, steps: Sequence[Step], left: Sequence[Fact]) -> None:
    """Show what was saved or dropped in one post, unless a card did, or allowed the job to."""
    if _was_approved_whole(tx, ctx) or (ctx.run.spec.unattended and is_ordered(tx, ctx)):
        return
    lines, buttons = [], []
    for step, fact in zip(steps, left, strict=True):
        if step.text:
            was = f" (was: {step.before.text})" if step.before else ""
            lines.append(f"Remembered {fact.name}: {fact.text}{was}")
        elif step.action in ("retract", "expire"):
            lines.append(f"Forgot {fact.name}: {fact.text}")
        else:
            continue
        which = f" {fact.name}" * (len(steps) > 1)
        if step.before:
            buttons.append(Button(label=f"Undo{which}", command=fact.undo_command))
        if step.text and not (step.before and which):
            buttons.append(Button(label=f"Forget{which}", command=f"memory forget {fact.name}"))
    if lines:
        starts = range(0, len(buttons), BUTTONS_IN_A_ROW)
        keys = tuple(tuple(buttons[n : n + BUTTONS_IN_A_ROW]) for n in starts)
        post = say(note("\n".join(map(visible, lines))).but(ours=False)).but(buttons=keys)
        outbox.put(tx, ctx.run.spec.address, post)


def apply(tx: Tx, ctx: Context, plan: Plan) -> tuple[Result, list[Fact]]:
    """Apply a plan and mark what it stores. Returns the result, and the fact of each step."""
    outcome, left = fact_changes.apply(tx, plan)
    approved = _was_approved_whole(tx, ctx)
    # Text that the person typed is not outside content. Nor is what an owner read and approved,
    # unless it holds a link: a card about memory does not ask whether that may be opened.
    refs = [
        fact.ref
        for step, fact in zip(plan.steps, left, strict=True)
        if step.text and not (step.quoted or (approved and not links.addresses(step.text)))
    ]
    if plan.origin.outside:
        untrusted.put(tx, refs, plan.origin.outside)
    if (author := untrusted.words_of(ctx.person)) and not approved:
        untrusted.put(tx, [f.ref for s, f in zip(plan.steps, left, strict=True) if s.text], author)
    if forgotten := [fact.name for fact in left if fact.state == "forgotten"]:
        outcome += f". To erase its history too, the person sends /memory erase {forgotten[0]}"
    effect = " ".join(
        f"{'Remembered' if step.text else facts.DONE[step.action].title()}: “{fact.text}”"
        for step, fact in zip(plan.steps, left, strict=True)
    )
    return Result(content=f"Done: {outcome}.", refs=tuple(refs), effect=effect), left


def _was_approved_whole(tx: Tx, ctx: Context) -> bool:
    """Tell whether the call was approved on a card that showed all of the plan."""
    approval = calls.get(tx, ctx.call_id).approval_id
    return approval is not None and not waits.get(tx, approval).data["file"]


def install(rt: Runtime) -> None:
    reads = [search_facts, get_fact, get_fact_history, get_due_fact_reviews]
    about = "remember, recall, correct or forget something"
    rt.shared(Registry).add("facts", about, [*reads, plan_fact_changes, commit_fact_changes])
    rt.shared(Hooks).message_notes.append(partial(recall.message_note, rt))
    rt.shared(Hooks).sweepers.append(fact_changes.sweep)
