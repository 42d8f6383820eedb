"""`/mcp`: the MCP servers, reviewing their changes, and answering their requests."""

import json

from bot.commands import Command, Commands, Later, Reply, Request
from core.chat.posts import Block, Button, File, Post, code, note, text, title
from core.errors import UserError
from core.gate import cards
from core.runs import waits
from core.runtime import Runtime
from core.text import clip, count, one_line, visible
from core.toolsets.mcp import catalog, entries, forms, overview, requests
from core.toolsets.mcp.catalog import Known
from core.toolsets.mcp.hub import Hub
from core.toolsets.mcp.server import Server

MAX_BUTTONS, MAX_TEXT = 24, 2000
HOW_TO_ADD = "To add one, on Sayso's machine: sayso mcp add time pypi:mcp-server-time"


def mcp(request: Request) -> Reply:
    rt, hub = request.rt, request.rt.shared(Hub)
    match request.args.split(maxsplit=2):
        case []:
            return _overview(rt, hub)
        case [name]:
            return _page(rt, hub.find(name))
        case ["test", name]:
            server = hub.find(name)
            return Later(lambda: _test(rt, server))
        case ["review", name]:
            return _review(request, hub.find(name))
        case ["trust", name, seen]:
            return _trust(request, hub, hub.find(name), seen)
        case ["answer" | "reject" as action, wait_code, *typed]:
            return _decide(request, wait_code, action == "answer", "".join(typed))
    raise UserError("Send /mcp, /mcp NAME, /mcp test NAME or /mcp review NAME.")


def _overview(rt: Runtime, hub: Hub) -> Post:
    found = [overview.standing(rt, server) for server in hub.servers.values()]
    lines = [f"{s.name}: {count(s.tools, 'tool')}, {s.state}" for s in found]
    blocks = [title(count(len(found), "MCP server"))]
    blocks += [text(clip("\n".join(lines), MAX_TEXT))] if lines else []
    blocks += [text(f"⚠️ {clip(str(problem), 250)}") for problem in hub.problems[:4]]
    buttons = [Button(label=s.name, command=f"mcp {s.name}") for s in found[:MAX_BUTTONS]]
    rows = tuple(tuple(buttons[i : i + 3]) for i in range(0, len(buttons), 3))
    return Post(blocks=(*blocks, note(HOW_TO_ADD)), buttons=rows)


def _page(rt: Runtime, server: Server) -> Post:
    shown, name = overview.standing(rt, server), server.entry.name
    blocks: list[Block] = [title(f"{name}: {shown.state}"), code(clip(visible(shown.target), 300))]
    blocks += [text(f"⚠️ {clip(shown.problem, 800)}")] if shown.problem else []
    buttons = [Button(label="Test", command=f"mcp test {name}")]
    if lines := overview.tool_lines(server):
        blocks.append(text(clip("\n".join(lines).replace(f"mcp__{name}__", ""), MAX_TEXT)))
        buttons.append(Button(label="Tools", command=f"tools @mcp:{name}"))
    if server.known.unreviewed(server.entry):
        buttons.append(Button(label="Review", command=f"mcp review {name}"))
    return Post(blocks=tuple(blocks), buttons=(tuple(buttons),))


async def _test(rt: Runtime, server: Server) -> Post:
    await server.check()
    return _page(rt, server)


def _review(request: Request, server: Server) -> Reply:
    rt, entry, known = request.rt, server.entry, catalog.get(request.tx, server.entry.name)
    if not (changed := known.unreviewed(entry)):
        return f"Nothing of {entry.name} waits for a review."
    target = overview.standing(rt, server).target
    launch = [
        target,
        *(f"env {name}" for name in entry.env),
        *[f"in {entry.cwd}"] * bool(entry.cwd),
    ]
    lines = [f"• {one_line(t.name, 64)}: {one_line(t.description, 160)}" for t in changed]
    whole = [
        tool.model_dump(include={"name", "description", "parameters", "read_only"})
        for tool in changed
    ]
    details = json.dumps({"server": launch, "tools": whole}, indent=1, ensure_ascii=False)
    file = File(name=f"{entry.name}.json", path=str(rt.artifacts.save(visible(details))))
    blocks = (
        title(f"Review {entry.name}: {count(len(changed), 'tool')} new or changed"),
        code(clip(visible("\n".join(launch)), 600)),
        text(clip(visible("\n".join(lines)), MAX_TEXT)),
        note(f"{file.name} has it all. Trusting brings back your policies and overrides."),
    )
    trust = Button(label="Trust", command=f"mcp trust {entry.name} {_seen(known, server)}")
    return Post(blocks=blocks, buttons=((trust,),), files=(file,))


def _trust(request: Request, hub: Hub, server: Server, seen: str) -> Reply:
    entry, known = server.entry, catalog.get(request.tx, server.entry.name)
    if seen != _seen(known, server):
        return f"{entry.name} has changed again. Send /mcp review {entry.name}"
    known = catalog.save(request.tx, known.but(reviewed=known.versions(entry)))

    async def apply() -> str:
        hub.keep(known)
        return f"{entry.name} is trusted as it is now."

    return Later(apply)


def _seen(known: Known, server: Server) -> str:
    return entries.digest(known.versions(server.entry))


def _decide(request: Request, wait_code: str, yes: bool, typed: str) -> str:
    tx, rt = request.tx, request.rt
    waits.catch_up(tx, rt)
    wait = waits.by_code(tx, wait_code)
    if not wait or wait.kind != requests.KIND:
        raise UserError(f"No MCP server has a request with the id {wait_code[:20]!r}.")
    if wait.state != "open":
        return f"Too late. {cards.decision(tx, rt, wait)}"
    if yes:
        answer = forms.fill(wait.data.get("form", {}), typed)
        waits.change(tx, wait.id, data=wait.data | {"answer": answer})
    state = "approved" if yes else "rejected"
    waits.settle(tx, rt, wait.id, state, by=request.person.id, where=str(request.address))
    return f"{state.title()}: {wait.code}"


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("mcp", "See and test the MCP servers", mcp, "[name]", "owner", private=True)
    )
