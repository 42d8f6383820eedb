"""`bash`: what the gate is told, what the card shows, and the run itself."""

import asyncio
import os
import re
import shlex
from asyncio.subprocess import STDOUT, Process
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from pydantic import Field, field_validator

from core.files import paths
from core.gate.rules import passed_as_sandboxed
from core.processes import spawn
from core.processes.budget import Share
from core.runs import calls, untrusted
from core.runtime import Runtime
from core.text import one_line, show_call
from core.times import show_duration
from core.tools.context import Context
from core.tools.registry import Registry
from core.tools.tool import tool
from core.toolsets.files.snapshots import Impossible
from core.toolsets.shell import libraries, limits, protection, skills
from core.toolsets.shell.lexer import Unclear
from core.toolsets.shell.output import Output
from core.toolsets.shell.protection import Protection
from core.toolsets.shell.reader import read
from core.toolsets.shell.sandbox import Job, Sandbox, require_clear_workspace
from core.toolsets.shell.tracking import marking_changes, source_read
from core.types.input import Input
from core.types.policy import LOCAL_CHANGE, LOCAL_READ, Assessment, Policy, Preview, Target
from core.types.results import Result, ToolError

USUAL_TIMEOUT, LONGEST = 300, 3600
ONLINE = Policy(outward=True, outside=True, network=True)
UNCONFINED = ONLINE.but(needs=("host",))
_LISTS_PROCESSES = re.compile(r"(?:^|[;&|(])\s*(?:ps|pgrep|pidof|pstree|top)\b", re.MULTILINE)
_OFFLINE = re.compile(
    r"not resolve|name resolution|Name or service not known|Network is unreachable|EAI_AGAIN"
    r"|Failed to connect|Connection refused"
)
_READ_ONLY = re.compile("Read-only file system|resource busy|could not write config")
_LACKS_LIBRARY = re.compile(
    "No module named|Cannot find (module|package) '[^./]|externally-managed-environment"
)
_CAPPED = re.compile("File too large|File size limit|fork: |can't start new thread")
_LOST = (
    "What it wrote under ~ ({}) was thrown away, because a script that gets settings has a "
    "temporary home. If that should last, give the script a path in the workspace."
)


class Bash(Input):
    command: str = Field(min_length=1, max_length=20_000)
    cwd: str = Field(".", max_length=1000)
    timeout: int = Field(USUAL_TIMEOUT, ge=1, le=LONGEST)
    network: bool = False
    host: bool = False
    env: dict[str, str] = Field({}, max_length=50)
    unprotected: bool = False  # It does not pass as sandboxed, whose limits may be in its way.

    @field_validator("command")
    @classmethod
    def _is_text(cls, text: str) -> str:
        if re.search(r"[\0\ud800-\udfff]", text):
            raise ValueError("it holds a NUL or a broken character; write it as in printf '\\0'")
        return text

    @field_validator("env")
    @classmethod
    def _are_variables(cls, env: dict[str, str]) -> dict[str, str]:
        for name, value in env.items():
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,99}", name):
                raise ValueError(
                    f'{one_line(name, 40)!r} is not a variable\'s name, as in {{"TZ": "UTC"}}'
                )
            cls._is_text(value)
        if sum(map(len, env.values())) > 20_000:
            raise ValueError("the values have more than 20,000 characters; put them in a file")
        return env


async def assess(args: Bash, ctx: Context) -> Assessment:
    """Assess a command. Once it is rejected, other spacing or time limits do not make it new."""
    effect = args.model_dump(exclude={"timeout", "unprotected"})
    effect |= {"command": _spelled_out(args.command), "cwd": str(paths.absolute(ctx.rt, args.cwd))}
    return (await _assess(args, ctx)).but(gist=calls.fingerprint("bash", effect))


def _spelled_out(command: str) -> list[str]:
    """Split a command, leaving out the spaces, quotes and final `;` that change nothing."""
    pieces = re.findall(r"""'[^']*'?|"[^"]*"?|[;|&<>]+|[^\s;|&<>'"]+""", command.strip("; \t\n"))
    return [re.sub(r"""^(['"])([\w./-]+)\1$""", r"\2", piece) for piece in pieces]


async def _assess(args: Bash, ctx: Context) -> Assessment:
    sandbox = ctx.rt.shared(Sandbox)
    confined = bool(kind := None if args.host else await sandbox.kind())
    if args.host:
        instead = f"{_again(args, host=None)} runs in the sandbox."
        _require_host(ctx.rt, f"Commands on the host are turned off. {instead}")
    elif not confined:
        problems = "; ".join(sandbox.problems)
        _require_host(
            ctx.rt, f"No sandbox works here ({problems}). Installing bubblewrap may help."
        )
    cwd = await _folder(args, ctx, confined=confined)
    if kind:
        assessment = _assess_confined(args)
        if not assessment.policy.writes:
            return assessment
        require_clear_workspace(paths.allowed_paths(ctx.rt))
        if not args.env:
            assessment = await skills.assessed(assessment, ctx, args.command, cwd)
        # /undo reaches neither a member's direct chat nor an automation's runs.
        if args.network or not ctx.person.is_owner or ctx.run.spec.unattended:
            return assessment
        try:
            if args.unprotected:
                raise Impossible("it asks to run without limits, /undo or protection for git")
            await asyncio.to_thread(protection.plan, ctx.rt, kind)
        except Impossible as obstacle:
            reason = f"{assessment.reason}. It needs its own approval: {obstacle}"
            return assessment.but(reason=reason)
        return assessment.but(sandboxed=True)
    why = "it can do anything on this machine that Sayso can"
    why = why if args.host else f"no sandbox works here, so {why}"
    return Assessment(policy=UNCONFINED, reason=why, grantable="exact")


def _assess_confined(args: Bash) -> Assessment:
    policy = ONLINE if args.network else LOCAL_CHANGE
    if args.env:
        reason = "it sets variables, which can change what runs"
        return Assessment(policy=policy, reason=reason, grantable="never")
    try:
        parts = read(args.command)
    except Unclear as unclear:
        return Assessment(policy=policy, reason=str(unclear), grantable="never")
    acting = [part for part in parts if not part.reads_only]
    if not acting and not args.network:
        return Assessment(policy=LOCAL_READ)
    # Always name a target, since a rule with none would cover the whole tool.
    names = dict.fromkeys(part.name for part in acting or parts)
    targets = (
        Target(kind="network command" if args.network else "command", value=n) for n in names
    )
    reason = "it uses the network" if args.network else "it can change files in the workspace"
    return Assessment(policy=policy, reason=reason, targets=tuple(targets))


async def preview(args: Bash, ctx: Context) -> Preview:
    confined = _confined(ctx)
    folder = paths.shown(ctx.rt, await _folder(args, ctx, confined=confined))
    network = "with network" if args.network or not confined else "no network"
    where = "in the sandbox" if confined else "UNCONFINED on the host"
    place = f", in the folder {folder!r}" * (folder != ".")
    limit = f", for up to {show_duration(args.timeout)}" * (args.timeout != USUAL_TIMEOUT)
    pin = ctx.assessment.pin
    given = f", with the settings of {pin['skill']}" if pin else ""
    lines = [f"export {name}={shlex.quote(value)}" for name, value in args.env.items()]
    lines += [f"# It gets {', '.join(pin['settings'])}"] if pin else []
    return Preview(
        title=f"Run a command {where}, {network}{given}{limit}{place}",
        body="\n".join([*lines, args.command]),
        subject=args.command,
        language="bash",
    )


@tool(LOCAL_CHANGE, assess=assess, preview=preview, timeout=LONGEST + 300, always=True)
async def bash(args: Bash, ctx: Context) -> Result:
    """Run a command in a sandbox, in the workspace; only files there last. Offline unless
    network=true. Reads need no approval. host=true leaves it (apt, systemctl)."""
    rt, output, policy, protected = ctx.rt, Output(), ctx.assessment.policy, None
    call = await rt.store.run_light(calls.get, ctx.call_id) if ctx.assessment.sandboxed else None
    passed = passed_as_sandboxed(call.verdict if call else None)
    share = limits.share() if passed else Share("a command")
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        await enter(rt.shared(_run_locks).setdefault(ctx.run.id, asyncio.Lock()))
        ctx.progress(one_line(args.command, 60))
        if policy.writes:
            await enter(protection.turn(rt, alone=passed))
        cwd = await _folder(args, ctx, confined=_confined(ctx))
        access = await skills.access(ctx, args.command, cwd) if _confined(ctx) else skills.Access()
        source = untrusted.join(await source_read(ctx, args.command, args.cwd), access.outside)
        mark = untrusted.join(ctx.outside, source)
        if passed:
            try:
                kind = await _kind(rt)
                protected = await enter(protection.protecting(ctx, kind, args.timeout, mark))
            except Impossible as why:
                raise ToolError("unprotected", f"Not run: {why}.", _unprotect(args)) from None
        else:
            await enter(marking_changes(ctx, mark))
        job = Job(args.command, cwd, args.env, writes=policy.writes, network=policy.network)
        start = await _start(access.added_to(job), args, ctx, share, protected)
        status = await _execute(start, args, ctx, output, share, protected)
    text, refs = await asyncio.to_thread(output.render, rt)
    hints = [*_hints(args, text if status else "", protected), *access.hints]
    if job.lost:
        hints.append(_LOST.format(one_line(", ".join(job.lost))))
    if _confined(ctx) and hints:
        text = "\n".join(filter(None, [text.rstrip("\n"), f"[{' '.join(hints)}]"]))
    result = Result(content=text, refs=refs, outside=source)
    if share.ended:
        return result.but(
            code="uncertain" if policy.writes else "out_of_memory",
            content=f"{share.ended}\n{text}".rstrip(),
            recovery_action="Check how far it got, and work on less at a time."
            + f" {_unprotect(args)}" * passed,
        )
    if status is None:
        return result.but(
            code="uncertain" if policy.writes else "timeout",
            content=f"The command was ended at its limit of {args.timeout} s.\n{text}".rstrip(),
            recovery_action=f"Check how far it got. `timeout` can be up to {LONGEST}, as in "
            f"{_again(args, timeout=min(LONGEST, 4 * args.timeout))}.",
        )
    ending = f"[exit code {status}]" if status else ""
    return result.but(
        content="\n".join(filter(None, [text.rstrip("\n"), ending])),
        summary=f"{one_line(args.command, 80)} {ending}",
    )


def _again(args: Bash, **changed: object) -> str:
    """Show the same call with these arguments changed. None leaves one out."""
    given = dict.fromkeys(args.model_dump(exclude_defaults=True), ...) | changed
    return show_call("bash", **{name: value for name, value in given.items() if value is not None})


def _unprotect(args: Bash) -> str:
    return f"To ask for approval without these limits, call {_again(args, unprotected=True)}."


def _hints(args: Bash, errors: str, protected: Protection | None) -> list[str]:
    """Explain what the sandbox did to a command, which the model would take for the truth."""
    hints = list(protected.notes) if protected else []
    if _LISTS_PROCESSES.search(args.command):
        hints.append("The sandbox may hide the host's processes. list_processes shows them.")
    if not args.network and _OFFLINE.search(errors):
        hints.append(f"It had no network. If it needs one, call {_again(args, network=True)}.")
    if _LACKS_LIBRARY.search(errors):
        hints.append("install_library adds a Python or npm package to the sandbox.")
    if _READ_ONLY.search(errors):
        git = ", apart from git's settings and hooks" if protected else ""
        hints.append(f"Only the workspace and $TMPDIR can be written{git}.")
    if protected and (protected.notes or _READ_ONLY.search(errors) or _CAPPED.search(errors)):
        hints.append(_unprotect(args))
    return hints


async def _execute(
    start: AbstractAsyncContextManager[Process],
    args: Bash,
    ctx: Context,
    output: Output,
    share: Share,
    protected: Protection | None,
) -> int | None:
    """Run the command into `output`. Return its exit code, or None if time ran out."""
    with suppress(TimeoutError):
        async with start as process, asyncio.timeout(args.timeout), AsyncExitStack() as stack:
            if protected:
                watch = limits.watch(share, [ctx.workspace, ctx.rt.home])
                stack.callback(ctx.rt.spawn(watch, "Watching a command's limits").cancel)
            assert process.stdout
            while chunk := await process.stdout.read(spawn.CHUNK):
                output.add(chunk)
            return await process.wait()
    return None


async def _start(
    job: Job, args: Bash, ctx: Context, share: Share, protected: Protection | None
) -> AbstractAsyncContextManager[Process]:
    """Start the command as approved, checking the settings again since they may have changed."""
    if not _confined(ctx):
        _require_host(ctx.rt, "Commands on the host are turned off.")
        return spawn.start(job.argv(), cwd=job.cwd, stderr=STDOUT, share=share)
    job = await asyncio.to_thread(libraries.added_to, job, ctx.rt)
    if protected:
        job = replace(job, mounts=protected.mounts, limits=limits.script(args.timeout))
    return ctx.rt.shared(Sandbox).start(await _kind(ctx.rt), job, share)


async def _kind(rt: Runtime) -> str:
    if kind := await rt.shared(Sandbox).kind():
        return kind
    advice = "Tell the person that `sayso doctor` says why."
    raise ToolError("no_sandbox", "This was approved for a sandbox, and none works now.", advice)


def _require_host(rt: Runtime, problem: str) -> None:
    if lacking := rt.shared(Registry).lacks("host"):
        advice = f"To run commands unconfined, the owner must opt in. {lacking}"
        raise ToolError("unavailable", problem, advice)


def _confined(ctx: Context) -> bool:
    return "host" not in ctx.assessment.policy.needs


def _run_locks(rt: Runtime) -> WeakValueDictionary[int, asyncio.Lock]:
    """Hold a lock for each run, so that its commands run one at a time."""
    return WeakValueDictionary()


async def _folder(args: Bash, ctx: Context, *, confined: bool) -> Path:
    def find() -> Path:
        path = ctx.workspace / os.path.expanduser(args.cwd)  # noqa: PTH111  Path's may raise.
        if confined and not (
            args.cwd.isprintable() and skills.holding(ctx, Path(os.path.realpath(path)))
        ):
            path = paths.resolve(ctx.rt, args.cwd, "folder")
        if not os.path.isdir(path):  # noqa: PTH112  Path's raises where permission is lacking.
            advice = f"{_again(args, cwd=None)} starts in the workspace."
            raise paths.BadPath("not_found", args.cwd, "folder", "is not a folder", advice)
        return path.resolve()

    return await asyncio.to_thread(find)
