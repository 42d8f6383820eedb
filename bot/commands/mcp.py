"""`/mcp`: the MCP servers, reviewing their changes, and answering their requests."""

import json

from bot.commands import Command, Commands, Later, Reply, Request
from bot.commands.approvals import describe
from core.chat.posts import Block, Button, File, Post, code, note, text, title
from core.errors import UserError
from core.operations import approvals, mcp
from core.runtime import Runtime
from core.text import clip, count, one_line, visible
from core.toolsets.mcp.entries import how_to_enable
from core.toolsets.mcp.hub import Hub

MAX_BUTTONS, MAX_TEXT = 24, 2000
HOW_TO_ADD = "To add one, on Sayso's machine: sayso mcp add time pypi:mcp-server-time"


def manage(request: Request) -> Reply:
    match request.args.split(maxsplit=2):
        case []:
            return _overview(request)
        case [name]:
            return _page(request.do(mcp.describe, name))
        case ["test", name]:
            return _test(request, name)
        case ["review", name]:
            return _review(request, request.do(mcp.review, name))
        case ["trust", name, digest]:
            return _trust(request, name, digest)
        case ["answer" | "reject" as action, wait_code, *typed]:
            answer = "".join(typed) if action == "answer" else None
            decision = request.do(approvals.answer_server, request.address, wait_code, answer)
            return describe(request, decision)
    raise UserError("Send /mcp, /mcp NAME, /mcp test NAME or /mcp review NAME.")


def _overview(request: Request) -> Post:
    found, problems = request.do(mcp.list_servers)
    lines = [f"{s.name}: {count(s.tools, 'tool')}, {s.state}" for s in found]
    blocks = [title(count(len(found), "MCP server"))]
    blocks += [text(clip("\n".join(lines), MAX_TEXT))] if lines else []
    blocks += [text(f"⚠️ {clip(str(problem), 250)}") for problem in problems[:4]]
    if off := request.do(mcp.switched_off):
        blocks.append(text(how_to_enable([clip(name, 32) for name in off[:MAX_BUTTONS]])))
    buttons = [Button(label=s.name, command=f"mcp {s.name}") for s in found[:MAX_BUTTONS]]
    rows = tuple(tuple(buttons[i : i + 3]) for i in range(0, len(buttons), 3))
    return Post(blocks=(*blocks, note(HOW_TO_ADD)), buttons=rows)


def _page(server: mcp.Details) -> Post:
    shown, name = server.status, server.status.name
    blocks: list[Block] = [title(f"{name}: {shown.state}"), code(clip(visible(shown.target), 300))]
    blocks += [text(f"⚠️ {clip(shown.problem, 800)}")] if shown.problem else []
    buttons = [Button(label="Test", command=f"mcp test {name}")]
    if server.tools:
        blocks.append(text(clip("\n".join(server.tools).replace(f"mcp__{name}__", ""), MAX_TEXT)))
        buttons.append(Button(label="Tools", command=f"tools @mcp:{name}"))
    if server.needs_review:
        buttons.append(Button(label="Review", command=f"mcp review {name}"))
    return Post(blocks=tuple(blocks), buttons=(tuple(buttons),))


def _test(request: Request, typed: str) -> Later:
    name = request.do(mcp.describe, typed).status.name  # A wrong name is refused at once.

    async def work() -> Post:
        return _page(await mcp.check(request.rt, request.person, name))

    return Later(work, stoppable=True)


def _review(request: Request, review: mcp.Review) -> Reply:
    name, changed = review.name, review.changed
    if not changed:
        return f"Nothing of {name} waits for a review."
    lines = [f"• {one_line(t.name, 64)}: {one_line(t.description, 160)}" for t in changed]
    whole = [
        tool.model_dump(include={"name", "description", "parameters", "read_only"})
        for tool in changed
    ]
    details = json.dumps({"server": review.launch, "tools": whole}, indent=1, ensure_ascii=False)
    file = File(name=f"{name}.json", path=str(request.rt.artifacts.save(visible(details))))
    blocks = (
        title(f"Review {name}: {count(len(changed), 'tool')} new or changed"),
        code(clip(visible("\n".join(review.launch)), 600)),
        text(clip(visible("\n".join(lines)), MAX_TEXT)),
        note(f"{file.name} has it all. Trusting brings back your policies and overrides."),
    )
    trust = Button(label="Trust", command=f"mcp trust {name} {review.digest}")
    return Post(blocks=blocks, buttons=((trust,),), files=(file,))


def _trust(request: Request, name: str, digest: str) -> Later:
    known = request.do(mcp.trust, name, digest)

    async def apply() -> str:
        request.rt.shared(Hub).update(known)
        return f"{known.name} is trusted as it is now."

    return Later(apply)


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command(
            "mcp",
            "See and test the MCP servers",
            manage,
            "[NAME | test NAME | review NAME]",
            "owner",
            private=True,
        )
    )
