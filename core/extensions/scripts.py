"""Script tools: Python from an agent file, run in a child process."""

import ast
import asyncio
import json
import signal
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from core.errors import BadFile, Problem, UserError
from core.extensions.agent_file import MAX_BACKOFF, Script
from core.extensions.names import digest
from core.files import paths
from core.formats import yamlfile
from core.formats.yamlfile import Document
from core.processes import spawn
from core.processes.budget import MB, WAIT_SECONDS, Share
from core.records import Json
from core.runtime import CODE, Runtime
from core.settings import Setting
from core.text import clip
from core.times import show_duration
from core.tools.context import Context
from core.tools.json_input import input_for
from core.tools.logs import Logs
from core.tools.tool import Tool
from core.types.policy import Policy
from core.types.results import ToolError

FOLDERS = Setting(
    "SAYSO_SCRIPT_FOLDERS",
    paths.FOLDERS.parse,
    "",
    "/srv/scripts",
    "Folders that script tools may load from, besides agents/",
)
CHILD = Path(__file__).with_name("script_child.py")
MAX_ANSWER = 5 * 2**20
KEPT_PRINTS = 8000


@dataclass(frozen=True)
class Program:
    """A script tool with its code, which is read once so that what was approved is what runs."""

    script: Script
    code: str
    path: Path
    function: str

    async def run(self, args: BaseModel, ctx: Context) -> str:
        script, attempt = self.script, 0
        while True:
            try:
                return await self._attempt(args.model_dump(mode="json"), ctx)
            except _Failed as failed:
                # A change that was cut off may have happened, so it is never repeated.
                if failed.cut_off and script.policy.writes:
                    advice = "It may have happened. Check before you try it again."
                    raise ToolError("uncertain", str(failed), advice) from None
                if attempt == script.retries:
                    tries = f"\nIt was tried {attempt + 1} times." if attempt else ""
                    raise ToolError("script_failed", f"{failed}{tries}") from None
            ctx.progress(f"failed; retry {attempt + 1} of {script.retries}")
            await asyncio.sleep(min(script.retry_backoff * 2**attempt, MAX_BACKOFF))
            attempt += 1

    async def _attempt(self, args: Json, ctx: Context) -> str:
        prints = bytearray()
        try:
            answer = await self._run_child(args, ctx, prints)
        except TimeoutError:
            answer = {"cut_off": f"it timed out after {show_duration(self.script.timeout)}"}
        printed = prints.decode(errors="replace").strip()
        if "refusal" in answer:
            raise ToolError(*answer["refusal"])
        if "value" in answer:
            return (printed or "Done.") if answer["value"] is None else str(answer["value"])
        why = clip(answer.get("error") or answer["cut_off"], 2000)
        last = f"\nIt last printed:\n{printed[-1000:]}" if printed else ""
        raise _Failed(f"The script failed: {why}.{last}", "cut_off" in answer)

    async def _run_child(self, args: Json, ctx: Context, prints: bytearray) -> Json:
        """Run the script in a child process and return its answer. Its prints go into `prints`."""
        script, settings = self.script, ctx.rt.settings.values
        stated = script.parameters.get("properties", {}).items()
        defaults = {k: v["default"] for k, v in stated if isinstance(v, dict) and "default" in v}
        job = {"code": self.code, "function": self.function, "args": defaults | args}
        job |= {"path": str(self.path), "imports": [str(self.path.parent), str(CODE)]}
        job["limits"] = script.limits.model_dump()
        env = {name: settings[name] for name in script.env if name in settings}
        argv = [sys.executable, "-IBu", "-Xutf8", str(CHILD)]
        share = Share(f"the script {script.name}", 32 * MB)
        async with (
            spawn.start(argv, cwd=ctx.workspace, env=env, stdin=PIPE, share=share) as child,
            asyncio.timeout(script.timeout),
        ):
            assert child.stdin
            assert child.stdout
            assert child.stderr
            child.stdin.write(json.dumps(job).encode())
            child.stdin.close()
            relay = asyncio.create_task(_relay(child.stderr, prints, ctx))
            try:
                await child.stdout.readexactly(MAX_ANSWER)
                return {"cut_off": f"it returned more than {MAX_ANSWER >> 20} MB"}
            except asyncio.IncompleteReadError as whole:
                await relay
                with suppress(ValueError):
                    return dict(json.loads(whole.partial))
                status = await child.wait()
                return {"cut_off": share.ended.rstrip(".") or self._explain_exit(status)}
            finally:
                relay.cancel()

    def _explain_exit(self, status: int) -> str:
        if status == 128 + signal.SIGXCPU:
            return f"it used up its {self.script.limits.cpu_seconds}s of processor time"
        return f"it ended with status {status} and no answer"


class _Failed(Exception):
    def __init__(self, why: str, cut_off: bool) -> None:
        super().__init__(why)
        self.cut_off = cut_off


async def _relay(stream: asyncio.StreamReader, kept: bytearray, ctx: Context) -> None:
    """Keep the end of what a script prints, and show its latest line as progress."""
    while chunk := await stream.read(spawn.CHUNK):
        kept.extend(chunk)
        del kept[:-KEPT_PRINTS]
        if lines := kept.decode(errors="replace").strip().splitlines():
            ctx.progress(ctx.rt.settings.secrets.mask(lines[-1]))
            whole = lines[1:] if len(kept) == KEPT_PRINTS else lines
            ctx.rt.shared(Logs).replace(ctx.call_id, "\n".join(whole))


def build(
    rt: Runtime, script: Script, path: Path, document: Document, index: int, warnings: list[Problem]
) -> Tool:
    """Make a tool of a script that the agent file at `path` declares. Blocks; raises BadFile."""
    schema = {"type": "object", "properties": {}} | script.parameters
    try:
        if "properties" not in script.parameters and script.parameters.keys() - {"type"}:
            raise UserError("List the arguments under `properties`, as JSON Schema does.")
        model = input_for({"additionalProperties": False} | schema)
    except UserError as error:
        raise BadFile(document.problem(str(error), "tools", index, "parameters")) from None
    program = _program(rt, script, path, document, index)
    if why := mismatch(script.name, script.parameters, program.code):
        warnings.append(document.problem(f"{script.name}: {why}", "tools", index))
    return Tool(
        script.name,
        script.description.strip(),
        model,
        Policy(**script.policy.model_dump()),
        program.run,
        timeout=(WAIT_SECONDS + script.timeout + MAX_BACKOFF + spawn.END_TIMEOUT)
        * (script.retries + 1),
        schema=schema,
        version=digest(script.model_dump_json().encode(), program.code.strip().encode()),
    )


def _program(rt: Runtime, script: Script, path: Path, document: Document, index: int) -> Program:
    """Read a script's code and find the function to call, without running any of it."""
    source = document.source
    place = ("tools", index, "python_file" if script.python_file else "inline")
    if script.python_file:
        try:
            path = _allowed(rt, path.parent, script.python_file)
        except UserError as error:
            raise BadFile(document.problem(str(error), *place)) from None
        source = str(path.relative_to(rt.home) if path.is_relative_to(rt.home) else path)
        code = yamlfile.read_text(path, source)
    else:  # Padded, so that errors carry the agent file's own line numbers.
        code = "\n" * (document.lines.get(place, 1) - ("\n" not in script.inline)) + script.inline
    try:
        body = ast.parse(code).body
    except (SyntaxError, ValueError) as error:
        why = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
        raise BadFile(Problem(source, why, getattr(error, "lineno", None))) from None
    if function := _function(script.name, body):
        return Program(script, code, path, function.name)
    why = f"The script needs a function called `run` or `{script.name}` that takes the arguments."
    raise BadFile(document.problem(why, *place))


def _function(tool: str, body: list[ast.stmt]) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    defined = {n.name: n for n in body if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)}
    return next((defined[name] for name in (tool, "run", "main") if name in defined), None)


def mismatch(tool: str, parameters: Json, code: str) -> str:
    """Say why a script's function cannot be called with its parameters, if that is so."""
    try:
        function = _function(tool, ast.parse(code).body)
    except (SyntaxError, ValueError):  # `build` reports that, with its line.
        return ""
    if not function or function.decorator_list:  # A decorator may change what it takes.
        return ""
    args, stated = function.args, parameters.get("properties", {})
    placed = [*args.posonlyargs, *args.args]
    needed = [arg.arg for arg in placed[: len(placed) - len(args.defaults)]]
    needed += [a.arg for a, d in zip(args.kwonlyargs, args.kw_defaults, strict=True) if not d]
    taken = [arg.arg for arg in [*args.args, *args.kwonlyargs]]
    shown = f"`{function.name}({ast.unparse(args)})`"
    if not args.kwarg and (extra := [name for name in stated if name not in taken]):
        return f"{shown} does not take the parameter `{extra[0]}`. Use the same names in both."
    is_open = parameters.get("additionalProperties")
    if not is_open and (lacking := [name for name in needed if name not in stated]):
        return f"{shown} needs `{lacking[0]}`, which is no parameter. Add it, or give it a default."
    required = parameters.get("required", needed)
    for name in needed:
        schema = stated.get(name)
        if name not in required and isinstance(schema, dict) and "default" not in schema:
            return f"{shown} needs `{name}`, which is optional. Write `{name}=None`."
    return ""


def _allowed(rt: Runtime, beside: Path, name: str) -> Path:
    """Resolve a script's path, refusing one outside the script folders or that a tool can write."""
    try:
        path = (beside / Path(name.replace("\\", "/")).expanduser()).resolve(strict=True)
    except (OSError, RuntimeError, ValueError):
        raise UserError(f"There is no file {name} beside the agent file.") from None
    writable = [rt.workspace.resolve(), *rt.settings[paths.FOLDERS]]
    if any(map(path.is_relative_to, writable)):
        raise UserError(f"The model can write to {path.parent}. Move the script to agents/.")
    if not any(
        map(
            path.is_relative_to,
            [beside.resolve(), (rt.home / "agents").resolve(), *rt.settings[FOLDERS]],
        )
    ):
        raise UserError(f"{name} is outside agents/. Move it, or add its folder to {FOLDERS.name}.")
    return path
