"""`/tools`: the catalog of tools, and the owners' overrides."""

from collections import Counter
from collections.abc import Sequence

from bot.commands import Command, Commands, Replace, Reply, Request
from core.chat.posts import Block, Button, Post, note, text, title
from core.errors import UserError
from core.gate import overrides, scope
from core.operations import tools
from core.runtime import Runtime
from core.text import clip, did_you_mean, one_line
from core.tools.registry import Registry

MAX_LISTED = 24
MEANING = "Approve runs without a card, Ask always shows one, and Deny hides and blocks."


def manage(request: Request) -> Reply:
    match request.args.split():
        case []:
            return Replace(_overview(request))
        case ["set", pattern, choice]:
            pass
        case [pattern, choice] if choice.lower() in overrides.CHOICES:
            pass
        case [choice, pattern] if choice.lower() in overrides.CHOICES:
            pass
        case _:
            return Replace(_page(request, request.args.strip()))
    done = request.do(tools.set_override, pattern, choice).words
    return Replace(_page(request, pattern, done) if request.post_id else Post(blocks=(text(done),)))


def _overview(request: Request) -> Post:
    catalog = request.do(tools.catalog)
    groups, usable = (
        Counter(t.group for t in catalog),
        Counter(t.group for t in catalog if t.available),
    )
    chosen = [
        f"{saved.pattern}: {saved.choice.title()}{' (matches no tool now)' * saved.stale}"
        for saved in request.do(tools.list_overrides)
    ]
    blocks = (
        title(f"{usable.total()} of {groups.total()} tools are available"),
        text(clip("\n".join(chosen), 2500) or "Every tool has its default."),
        note("/tools SEARCH finds tools. /tools PATTERN default|approve|ask|deny sets them."),
    )
    labels = {f"{group} {usable[group]}/{size}": f"@{group}" for group, size in groups.items()}
    return Post(blocks=blocks, buttons=_grid(list(labels.items())[: 2 * MAX_LISTED], 3))


def _page(request: Request, search: str, done: str = "") -> Post:
    registry = request.rt.shared(Registry)
    found = request.do(tools.catalog, search)
    if not found:
        raise UserError(f"No tool matches {search[:60]!r}.{did_you_mean(search, registry.by_name)}")
    pattern = (
        search if scope.select(registry, [search]) else found[0].name if len(found) == 1 else ""
    )
    blocks: list[Block] = [title(clip(pattern or search, 80))]
    buttons: tuple[tuple[Button, ...], ...] = ()
    if len(found) == 1:
        blocks.append(text(f"{one_line(found[0].description, 600)}\nNow: {found[0].words}."))
    else:
        blocks.append(text("\n".join(f"{t.name}: {t.words}" for t in found[:MAX_LISTED])))
        buttons = _grid([(tool.name, tool.name) for tool in found[:MAX_LISTED]], 2)
    if len(found) > MAX_LISTED:
        blocks.append(note(f"And {len(found) - MAX_LISTED} more. Search to narrow them down."))
    if needs := next((tool.needs for tool in found if tool.needs), None):
        blocks.append(note(clip(needs, 400)))
    if pattern:
        blocks.append(text(clip(done, 400)) if done else note(MEANING))
        choices = [
            Button(label=c.title(), command=f"tools set {pattern} {c}") for c in overrides.CHOICES
        ]
        buttons = (tuple(choices), *buttons)
    return Post(
        blocks=tuple(blocks), buttons=(*buttons, (Button(label="All groups", command="tools"),))
    )


def _grid(searches: Sequence[tuple[str, str]], width: int) -> tuple[tuple[Button, ...], ...]:
    buttons = [
        Button(label=clip(label, 40), command=f"tools {search}") for label, search in searches
    ]
    return tuple(tuple(buttons[i : i + width]) for i in range(0, len(buttons), width))


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command(
            "tools",
            "See the tools and choose which ask",
            manage,
            "[WORDS | PATTERN default|approve|ask|deny]",
            "owner",
            private=True,
        )
    )
