"""/model and /compact."""

from bot.commands import Command, Commands, Later, Replace, Reply, Request
from core.agent import compaction
from core.chat import chats
from core.chat.posts import Button, note, say
from core.errors import UserError
from core.extensions.agents import DEFAULT, Agents
from core.models import client, providers, sizes, windows
from core.models.providers import FALLBACK_MODELS, MODEL
from core.runs import conversations, runs
from core.runtime import Runtime
from core.text import count, one_line
from core.types.messages import ModelError

MIN_TOKENS = 300


def model(request: Request) -> Reply:
    settings, name = request.rt.settings, request.args.strip()
    chosen, usual = request.conversation.model, _usual(request)
    if name:
        chosen = _choose(request, name)
        conversations.change(request.tx, request.conversation.id, model=chosen)
    if not (current := chosen or usual):
        return client.NO_MODEL
    lines = [f"This chat {'now ' if name else ''}uses {current}."]
    if chosen and usual:
        lines.append(f"The default is {usual}.")
    if fallbacks := [other for other in settings[FALLBACK_MODELS] if other != current]:
        lines.append(f"If it fails: {', then '.join(fallbacks)}.")
    if not request.person.is_owner:
        return "\n".join(lines)
    others = [other for other in providers.configured(settings) if other != current]
    buttons = tuple((Button(label=one_line(o, 60), command=f"model {o}"),) for o in others)
    hint = note("/model provider:name changes it here, and /model default goes back.")
    return Replace(say("\n".join(lines), hint).but(buttons=buttons))


def compact(request: Request) -> Reply:
    rt, conversation = request.rt, request.conversation
    past = compaction.history(request.tx, conversation.id)
    cut = past.cut(0, answering=False)
    old = past.before(cut)
    size = sum(map(sizes.of_message, old))
    if size < MIN_TOKENS or not (run := runs.latest(request.tx, conversation.id)):
        return "This conversation is already short, so there is nothing to summarise."
    run = run.but(spec=run.spec.but(person=request.person.id))

    async def work() -> str:
        try:
            chosen = client.choose(rt, conversation.model)
            room = (await windows.room(rt, chosen, size)).soft
            focus = one_line(request.args, 500)
            await compaction.summarise(rt, run, conversation.model, past, cut, room, focus)
        except ModelError as error:
            return f"⚠️ Nothing was summarised. {error}"
        after = await rt.store.run_light(conversations.get, conversation.id)
        before = size + sizes.of_text(conversation.summary)
        return (
            f"Summarised {count(len(old), 'message')}, from about {before:,} tokens to "
            f"{sizes.of_text(after.summary):,}. The full transcript is still stored."
        )

    return Later(work)


def _choose(request: Request, name: str) -> str | None:
    """None is the default. A bare name means a model of the provider that is in use."""
    settings = request.rt.settings
    if not request.person.is_owner:
        raise UserError("Only an owner can change the model.")
    if name.lower() in ("default", "reset"):
        return None
    if provider := providers.PROVIDERS.get(name.lower()):
        raise UserError(f"Name a model too, such as /model {provider.example}")
    if ":" not in name and (current := request.conversation.model or settings[MODEL]):
        known = [m for m in providers.configured(settings) if m.partition(":")[2] == name]
        name = known[0] if known else f"{current.partition(':')[0]}:{name}"
    chosen = str(providers.resolve(settings, name))
    return None if chosen == _usual(request) else chosen


def _usual(request: Request) -> str:
    """The model of the chat's agent, if it names one."""
    name = chats.get(request.tx, request.address).agent or DEFAULT
    agent = request.rt.shared(Agents).by_id.get(name)
    return (agent and agent.file.model) or request.rt.settings[MODEL]


def install(rt: Runtime) -> None:
    rt.shared(Commands).add(
        Command("model", "Show or change this chat's model", model, "[provider:name|default]"),
        Command("compact", "Summarise the conversation to save tokens", compact, "[what to keep]"),
    )
