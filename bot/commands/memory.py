"""/memory: seeing what is remembered here, and taking it away."""

from collections.abc import Sequence

from bot.commands import Command, Commands, Later, Replace, Reply, Request
from core.chat.posts import Button, Post, note, say, title
from core.errors import UserError
from core.memory import erasing, facts, privacy, search
from core.memory.facts import Action, Fact, Origin
from core.memory.privacy import SHARED, Audiences
from core.runtime import Runtime
from core.store.tables.memory import facts as rows
from core.text import count, visible

PAGE = 6  # So many of the longest facts fit one message.
MAX_EVENTS = 5
MAX_ERASED_AT_ONCE = 200
USAGE = "[WORDS | ID | forget ID | erase ID | erase all | share ID]"


def memory(request: Request) -> Reply:
    who = privacy.audiences_at(request.tx, request.person, request.address)

    def fact(name: str) -> Fact:
        return facts.get(request.tx, name, who)

    match request.args.lower().split():
        case [] | ["list"]:
            return _page(request, who)
        case ["before", name]:
            return Replace(_page(request, who, fact(name)))
        case ["forget", name] if name != "all":
            return _change(request, who, fact(name), "retract")
        case ["share", name]:
            return _change(request, who, fact(name), "share")
        case ["forget" | "erase", name]:
            return _ask_to_erase(request, who, name)
        case ["erase", name, "yes"]:
            return _erase(request, who, name)
        case ["keep"]:
            return Replace(say("Nothing was erased."))
        case ["forget" | "erase" | "share" as verb, *_]:
            raise UserError(f"Give one id, as in /memory {verb} f12. /memory WORDS finds it.")
        case [name] if name[0] == "f" and name[1:].isdecimal():
            return _details(request, who, fact(name))
        case words:
            return _search(request, who, " ".join(words).removeprefix("search "))


def _page(request: Request, who: Audiences, after: Fact | None = None) -> Post:
    older = [rows.c.id < after.id] if after else []
    found = facts.where(request.tx, facts.current(who), *older, limit=PAGE + 1)
    if not found:
        return say("I remember nothing here yet. Tell me “Remember that …”.")
    heading = f"I remember {count(facts.total(request.tx, facts.current(who)), 'fact')} here"
    post = _listing(heading, found[:PAGE], request.tx.now)
    if len(found) <= PAGE:
        return post
    more = Button(label="Older", command=f"memory before {found[PAGE - 1].name}")
    return post.but(buttons=(*post.buttons, (more,)))


def _search(request: Request, who: Audiences, text: str) -> Later:
    rt, now = request.rt, request.tx.now

    async def work() -> Post | str:
        hits = await search.find(rt, search.Query("fact", text, who.visible, PAGE))
        found = await rt.store.run_light(facts.of_hits, hits, who)
        return _listing("Found", found, now) if found else "No fact matches. /memory lists them."

    return Later(work)


def _listing(heading: str, found: Sequence[Fact], now: float) -> Post:
    lines = "\n".join(visible(fact.show(now)) for fact in found)
    each = [Button(label=fact.name, command=f"memory {fact.name}") for fact in found]
    post = say(title(heading), lines, note("Press an id to see where it came from, or forget it."))
    return post.but(buttons=tuple(tuple(each[at : at + 3]) for at in range(0, len(each), 3)))


def _details(request: Request, who: Audiences, fact: Fact) -> Post:
    events = facts.history(request.tx, request.rt.settings, fact, who, request.zone, MAX_EVENTS)
    buttons = [Button(label="Erase for good", command=f"memory erase {fact.name}")]
    if fact.state == "active":
        buttons.insert(0, Button(label="Forget", command=f"memory forget {fact.name}"))
    history = (note(visible(entry)) for _, entry in events)
    return say(visible(fact.show(request.tx.now)), *history).but(buttons=(tuple(buttons),))


def _change(request: Request, who: Audiences, fact: Fact, action: Action) -> Reply:
    person = request.person
    if not person.is_owner and action == "share":
        raise UserError(f"Sharing needs an owner. Tell me “Share {fact.name}” and I'll ask one.")
    if not person.is_owner and not fact.is_own(person):
        raise UserError(f"{fact.name} is not yours alone, so only an owner can forget it.")
    if fact.state != "active":
        raise UserError(f"{fact.name} is already {fact.state}. /memory {fact.name} shows more.")
    facts.change(request.tx, fact, action, Origin(person=person.id, chat=who.own))
    if action == "share":
        return say(f"{fact.name} is now known in every chat, to everyone who uses Sayso.")
    erase = Button(label="Erase for good", command=f"memory erase {fact.name}")
    done = say(f"{fact.name} is forgotten. It stays in the history unless you erase it.")
    return Replace(done.but(buttons=((erase,),)))


def _erasable(request: Request, who: Audiences, name: str) -> list[Fact]:
    tx, person = request.tx, request.person
    own = rows.c.audience.in_([audience for audience in who.visible if audience != SHARED])
    if name == "all":
        chosen = facts.where(tx, own, limit=MAX_ERASED_AT_ONCE)
    else:
        chosen = [facts.get(tx, name, who)]
    if not chosen:
        raise UserError("This chat has no facts of its own. Shared ones are erased one by one.")
    if not all(person.may_act_for(fact.audience) for fact in chosen):
        raise UserError("Erasing this changes other people's history, so only an owner can.")
    line = erasing.whole_lines(tx, chosen)
    # A successor that was shared is everyone's, and goes only when it is named itself.
    return line if chosen[0].audience == SHARED else [f for f in line if f.audience != SHARED]


def _ask_to_erase(request: Request, who: Audiences, name: str) -> Reply:
    chosen = _erasable(request, who, name)
    what = f"this chat's {count(len(chosen), 'fact')}" if name == "all" else chosen[0].name
    question = say(
        title(f"Erase {what} for good?"),
        *([] if name == "all" else [visible(chosen[0].text)]),
        note("Every version goes, also from the stored conversations. This cannot be undone."),
    )
    erase = Button(label="Erase", command=f"memory erase {name} yes", style="bad")
    keep = Button(label="Keep", command="memory keep")
    return Replace(question.but(buttons=((erase, keep),)))


def _erase(request: Request, who: Audiences, name: str) -> Reply:
    chosen = _erasable(request, who, name)
    erasing.erase(request.tx, chosen, who, request.rt.artifacts)
    done = say(
        f"Erased {count(len(chosen), 'fact')}.",
        note("Messages in this chat app and earlier backups are yours to delete."),
    )
    if name == "all" and len(chosen) >= MAX_ERASED_AT_ONCE:
        done = done.but(buttons=((Button(label="Erase more", command="memory erase all yes"),),))
    return Replace(done)


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("memory", "See, search and forget what I remember", memory, USAGE)
    )
