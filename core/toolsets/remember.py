"""`remember`: saving, correcting or forgetting one fact in one call.

It makes a plan of one step and commits it, so the gate treats it as `commit_fact_changes`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from core.agent import prompt
from core.gate import cases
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
from core.memory.fact_changes import MAX_TEXT, Step
from core.memory.facts import Fact
from core.memory.privacy import Audiences
from core.runs import drafts
from core.runs.hooks import Hooks
from core.runs.runs import Run
from core.runtime import Runtime
from core.store.db import Tx
from core.text import show_call
from core.tools.context import Context
from core.tools.registry import Registry
from core.tools.tool import Outcome, tool
from core.toolsets import facts as committing
from core.types.input import Input
from core.types.policy import ALL_LINES, Assessment, Preview
from core.types.results import Result, ToolError

UNASKED = (
    "Unasked, `remember` lasting things the person says of their life (people, health, tastes)."
)
LISTS_IN_WIKI = (
    "People's lists are wiki pages, as lists/Shopping: read_wiki_page(path), "
    "edit_wiki_page(path, append), create_wiki_page(path, body)."
)
LISTS_IN_FACTS = (
    "Keep each list (shopping, to-do) as one fact: `remember`, with replaces to change it."
)


Words = Annotated[str, Field(max_length=MAX_TEXT), AfterValidator(lambda t: " ".join(t.split()))]


class Remember(Input):
    text: Words
    replaces: Words = ""
    forget: bool = False
    asked: bool = False


@dataclass(frozen=True)
class _Draft:
    """What a call would change, as things stand."""

    step: Step
    unasked: bool  # Nothing suggests that it was asked for, so it may raise no card.
    known: bool  # `step.before` says the same already.

    @property
    def pin(self) -> dict[str, str]:
        return {"fact": self.step.before.ref if self.step.before else ""}

    def assess(self, ctx: Context) -> Assessment:
        return committing.assessment([] if self.known else [self.step], ctx)


def _draft(tx: Tx, args: Remember, ctx: Context) -> _Draft:
    """Work out the change. Raises ToolError if it is unclear, or may not be made unasked."""
    who, requested = privacy.audiences(tx, ctx.rt, ctx.run), committing.was_requested(tx, ctx)
    unasked, text = not (requested or args.asked), "" if args.forget else args.text
    name = args.replaces or args.text * args.forget
    if not any(tokenizer.terms(name if args.forget else text)):
        advice = "Give the person's words as text, or with forget=true, a fact's id."
        raise ToolError("invalid_arguments", "A fact needs at least one word.", advice)
    if re.fullmatch(r"\W*f[0-9]+\W*", text):
        advice = f"To forget it, call {show_call('remember', text=text, forget=True)}."
        raise ToolError("invalid_arguments", f"{text} is an id, and no fact to save.", advice)
    named = _named(tx, ctx, name, who, text) if name else None
    if not (requested or (named and args.asked)):
        committing.require_auto_save(tx, ctx)
        if not auto_save.is_allowed(tx, ctx.rt, ctx.run, ctx.person):
            raise ToolError(
                "skipped",
                "Not saved: here, only what someone asks for is.",
                committing.NO_OTHER_WAY,
            )
    before = named or _twin(tx, ctx, text, who)
    committing.require_area(tx, ctx, [before.area] if before else [])

    said = transcript.own_words(tx, ctx.run, ctx.person.ids)
    said += [message.text for message in _summarised(tx, ctx)]
    quoted = bool(text) and transcript.is_quoted(text, said)
    action: facts.Action = "retract" if args.forget else "amend" if before else "create"
    step = Step(action=action, text=text, temporary=None, before=before, quoted=quoted)
    if before and not named:
        # Saying it oneself makes it one's own, if it was outside content until now.
        renews = quoted and before.is_own(ctx.person) and not recall.trusted(tx, ctx.run, [before])
        if not renews:
            return _Draft(step, unasked, known=True)
    if text and not (quoted or args.asked or committing.is_ordered(tx, ctx)):
        theirs = auto_save.comes_from(text, said, before.text if before else "")
        if unasked if ctx.has_read_outside else not theirs:  # After outside content, the gate asks.
            again = show_call("remember", **args.model_dump(exclude_defaults=True), asked=True)
            way = committing.NO_OTHER_WAY if unasked else f"Only if they told you to: {again}."
            message = "Not saved: it is not in the person's own words."
            advice = f"If they wrote it just now, quote them exactly. {way}"
            raise ToolError("skipped", message, advice)
    if auto_save.BEFORE_SUMMARY in ctx.run.spec.data and fact_changes.was_saved(tx, text, who):
        raise ToolError("skipped", "Not saved: it was saved before, and may have been forgotten.")
    return _Draft(step, unasked, known=False)


def _summarised(tx: Tx, ctx: Context) -> Sequence[Any]:
    """List the person's messages that a summary has replaced, if this save comes with one."""
    if not (span := ctx.run.spec.data.get(auto_save.BEFORE_SUMMARY)):
        return []
    start, end = span
    return transcript.words_between(tx, drafts.place(tx, ctx.run), start, end, ctx.person.ids)


def _near(tx: Tx, text: str, who: Audiences) -> list[Fact]:
    return facts.of_hits(tx, search.find_text(tx, search.Query("fact", text, who.visible)), who)


def _says_the_same(text: str, fact: Fact) -> bool:
    """Ignore only case, spacing and end punctuation. Any word, or their order, may matter."""
    one, other = (" ".join(t.casefold().split()).rstrip(" .!。") for t in (text, fact.text))
    return one == other


def _twin(tx: Tx, ctx: Context, text: str, who: Audiences) -> Fact | None:
    """Find a fact in which this person has said the same. Another's "I" is someone else."""
    area = committing.area_of(tx, ctx)
    theirs = (fact for fact in _near(tx, text, who) if fact.person in ctx.person.ids)
    return next((f for f in theirs if area in ("", f.area) and _says_the_same(text, f)), None)


def _named(tx: Tx, ctx: Context, name: str, who: Audiences, text: str) -> Fact | None:
    """Find the active fact with this id or this whole wording, since a few words may fit another.

    If a new `text` is to replace it, there may be none, so long as nothing comes near.
    """
    if number := facts.NAMED.match(name):
        return fact_changes.require_active(facts.get(tx, number[1], who))
    near = _near(tx, name, who)
    found = [fact for fact in near if _says_the_same(name, fact)]
    found = [fact for fact in found if fact.person in ctx.person.ids] or found
    if len(found) == 1 or (text and not near):
        return found[0] if found else None
    # A failure carries no marks, so it must not quote outside content.
    shown = recall.trusted(tx, ctx.run, found or near)[:5]
    lines = ["Nothing changed. Name the fact by its id.", *(f.show(tx.now) for f in shown)]
    advice = "search_memory finds ids." + " For a new fact, give only text." * bool(text)
    if shown:
        advice = f"If {shown[0].name} is meant, call {_call(shown[0], text)}. {advice}"
    raise ToolError("ambiguous" if near else "not_found", "\n".join(lines), advice)


def _call(fact: Fact, text: str = "") -> str:
    """Write the call that corrects a fact to `text`, or without one, forgets it."""
    if text:
        return show_call("remember", text=text, replaces=fact.name)
    return show_call("remember", text=fact.name, forget=True)


async def _assess(args: Remember, ctx: Context) -> Assessment:
    return (await ctx.rt.store.run_light(_draft, args, ctx)).assess(ctx)


async def _preview(args: Remember, ctx: Context) -> Preview:
    draft = await ctx.rt.store.run_light(_draft, args, ctx)
    if draft.unasked:
        message = "Not saved: it would need approval, and nobody asked for it."
        raise ToolError("skipped", message, committing.NO_OTHER_WAY)
    body = f"Remember: {draft.step.text}" if draft.known else draft.step.show()
    return Preview(
        title="Make 1 change to memory", body=body, unfolded=ALL_LINES, pin={**draft.pin}
    )


@tool(committing.COMMIT, assess=_assess, preview=_preview, always=True)
async def remember(args: Remember, ctx: Context) -> Outcome:
    """Save one short fact, in the person's words. replaces: id of a fact it corrects.
    forget: drop the fact whose id is text. asked: they told you to."""

    def change(tx: Tx) -> Result:
        draft, who = _draft(tx, args, ctx), privacy.audiences(tx, ctx.rt, ctx.run)
        step = draft.step
        if step.before and draft.known:
            return Result(content=f"Already known, as {step.before.name}.", effect="")
        if draft.assess(ctx).policy != ctx.assessment.policy or ctx.pin not in ({}, draft.pin):
            raise ToolError("conflict", "The fact changed meanwhile. Nothing was saved.", "Retry.")
        alike = recall.trusted(tx, ctx.run, fact_changes.near_duplicates(tx, [step], who)[1])
        plan = committing.new_plan(tx, ctx, [step], who)
        if sources := [
            m for m in _summarised(tx, ctx) if auto_save.comes_from(step.text, [m.text])
        ]:
            # The ledger names that message, so that erasing the fact reaches it.
            origin = plan.origin.but(run_id=sources[-1].run_id, message_id=sources[-1].id)
            plan = plan.but(origin=origin)
        result, (fact,) = committing.apply(tx, ctx, plan)
        lines = [result.content]
        if step.before and recall.trusted(tx, ctx.run, [step.before]):
            lines.append(f"It was: {step.before.text}")
        elif args.replaces and not step.before:
            lines.append("It is a new fact, since none has the words in replaces.")
        for other in alike:
            lines.append(f"Much like {other.show(tx.now)}")
            lines.append(f"Only if that is outdated or means the same: {_call(other)}")
        committing.tell(tx, ctx, [step], [fact])
        return result.but(content="\n".join(lines))

    return await ctx.commit(change)


def _section(rt: Runtime, tx: Tx, run: Run) -> str:
    offered = prompt.may_use(tx, rt, run, remember.name)
    return UNASKED * (offered and auto_save.is_allowed(tx, rt, run, cases.asker(tx, rt, run)))


def _lists(rt: Runtime, tx: Tx, run: Run) -> str:
    """Say where lists live, so that every conversation looks for them in the same place."""
    if run.parent_id or not prompt.may_use(tx, rt, run, remember.name):
        return ""
    is_direct = cases.asker(tx, rt, run).is_direct_chat(run.spec.address)
    in_wiki = is_direct and prompt.may_use(tx, rt, run, "edit_wiki_page")
    return LISTS_IN_WIKI if in_wiki else LISTS_IN_FACTS


def install(rt: Runtime) -> None:
    rt.settings.declare(auto_save.AUTO_MEMORY)
    same = replace(remember, same_as=committing.commit_fact_changes.name)
    rt.shared(Registry).add("facts", "", [same])
    rt.shared(Hooks).sections["note on remembering"] = partial(_section, rt)
    rt.shared(Hooks).sections["note on lists"] = partial(_lists, rt)
