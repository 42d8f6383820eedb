"""`/run`: calling a tool by hand, through the gate and without a model."""

import json

from bot.commands import Command, Commands, Reply, Request
from core.chat import chats, outbox
from core.chat.posts import code, markdown, say
from core.errors import UserError
from core.extensions import agents
from core.records import Json
from core.runs import calls, conversations, inbox, lifecycle, runs
from core.runs.hooks import Hooks
from core.runs.inbox import Entry
from core.runs.runs import Run, RunSpec
from core.runtime import Runtime
from core.store.db import Tx
from core.text import clip
from core.tools.registry import Registry

KIND = "command"
EXAMPLE = '/run write_file {"path": "hello.txt", "content": "Hello"}'
# Phones and Macs turn typed quotes into these.
_PLAIN_QUOTES = str.maketrans("\u201c\u201d\u201e", '"""')


def run(request: Request) -> Reply:
    if not request.args.strip():
        raise UserError(f"Name a tool and give its arguments as JSON:\n{EXAMPLE}")
    name, *rest = request.args.split(maxsplit=1)
    address, tool = request.address, request.rt.shared(Registry).by_name.get(name)
    if tool and tool.policy.private and not chats.get(request.tx, address).allows_private:
        address = request.person.privately(address)
    under = request.conversation.id
    spec = RunSpec(
        person=request.person.id, address=request.address, family=f"conversation:{under}"
    )
    spec = agents.for_chat(request.tx, request.rt, spec, request.conversation.model)
    launch(
        request.tx, spec.but(address=address), name, parse_args(rest[0] if rest else "{}"), under
    )
    return None if address == request.address else "That is private, so I'll answer directly."


def launch(tx: Tx, spec: RunSpec, tool: str, args: Json, under: int) -> None:
    lifecycle.launch(tx, spec.but(kind=KIND), (tool, args), under=under)


def parse_args(text: str) -> Json:
    problem = "it is not an object"
    for candidate in (text.strip("`' \n"), text.strip("`' \n").translate(_PLAIN_QUOTES)):
        try:
            args = json.loads(candidate, strict=False, parse_constant=str)
        except (ValueError, RecursionError) as error:
            problem = str(error)
        else:
            if isinstance(args, dict):
                return args
    raise UserError(
        f"The arguments must be one JSON object, but: {problem}. For example:\n{EXAMPLE}"
    )


def _ended(tx: Tx, run: Run) -> None:
    """Show the result, and let the chat's model know of it at its next turn."""
    call, address = calls.of_run(tx, run.id)[0], run.spec.address
    is_prose = runs.children(tx, run.id) and not run.answer.startswith(("{", "[\n"))
    if run.state == "done" and run.answer and is_prose:  # A model wrote it.
        post = say(markdown(run.answer))
    elif run.state == "done":
        post = say(code(run.answer) if "\n" in run.answer else run.answer or "Done.")
    elif run.answer and run.cause not in ("expired", "uncertain"):  # Those have had their notice.
        advice = call.result.recovery_action if call.result and not call.verdict else ""
        post = say(f"⚠️ {run.answer}\n{advice}".strip())
    else:
        return
    outbox.put(tx, address, post, asker=run.spec.person)
    note = f"{call.tool} was run by hand. Its result:\n{clip(run.answer, 2000)}"
    outside = conversations.get(tx, run.conversation_id).outside
    chat = conversations.at(tx, address, run.spec.person)
    inbox.put(tx, chat.id, Entry(text=note, outside=outside))


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(Command("run", "Call a tool by hand", run, "TOOL JSON"))
    rt.shared(Hooks).endings[KIND] = _ended
