"""A connection to one server.

The `mcp` package is slow to import, so `server.import_sdk` loads this module in a thread.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx2
import mcp_types as types
from mcp import Client, MCPError
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from pydantic import BaseModel, ValidationError

from core.processes import spawn
from core.processes.budget import MB, Share
from core.records import Json
from core.runtime import Runtime
from core.text import one_line, visible
from core.toolsets.mcp import catalog, oauth, requests
from core.toolsets.mcp.entries import Entry
from core.types.results import ToolError

log = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 32 * 2**20
MAX_PAGES = 50
KEPT_ERRORS = 2000
HTTP_TIMEOUT = 30
USUAL_MEMORY = 80 * MB

Answer = Callable[[requests.Kind, Json], Awaitable[Json]]


class Connection:
    """A client for one server. One task enters and leaves `opened`; any may use it in between."""

    def __init__(self, rt: Runtime, entry: Entry, answer: Answer) -> None:
        self.entry = entry
        self.share = Share(f"the MCP server {entry.name}", USUAL_MEMORY, spare=True)
        self._rt = rt
        self._answer = answer
        self._listed: list[Any] = []
        self._stderr = b""
        self._status = 0  # The status of the last HTTP response.
        self._client = Client(
            self._stdio() if entry.command else self._http(),
            client_info=types.Implementation(name="sayso", version="1"),
            list_roots_callback=self._callback("roots", types.ListRootsResult),
            sampling_callback=self._callback("sampling", types.CreateMessageResult),
            elicitation_callback=self._callback("elicitation", types.ElicitResult),
            input_required_max_rounds=requests.MAX_REQUESTS + 1,
            validate_tool_results=False,
            middleware=[self._filter_listing],
            cache=None,
            mode="legacy" if entry.type == "sse" else "auto",
        )
        self._listing = asyncio.Lock()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with self._client:
            yield

    async def definitions(self) -> tuple[tuple[catalog.Definition, ...], tuple[str, ...]]:
        offers, cursor = self._client.server_capabilities, None
        async with self._listing:
            self._listed = []
            for _ in range(MAX_PAGES if offers.tools else 0):
                cursor = (await self._client.list_tools(cursor=cursor)).next_cursor
                if not cursor or len(self._listed) > catalog.MAX_TOOLS:
                    break
            return catalog.define(self.entry.name, self._listed, offers.resources is not None)

    async def call(
        self, tool: catalog.Definition, args: Json, report: Callable[[str], None]
    ) -> Json:
        """Call a tool and return its result in wire format. A refusal becomes an error result."""

        async def show(progress: float, total: float | None, message: str | None) -> None:
            report(message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))

        try:
            if tool.reads_resources:
                return await self._resources(args.get("uri"))
            return _wire(await self._client.call_tool(tool.name, args, progress_callback=show))
        except MCPError as error:
            lost = error.code in (types.CONNECTION_CLOSED, types.PARSE_ERROR) or self._status >= 500
            if lost:
                raise
            details = f" {error.error.data}" if error.error.data else ""
            return {"isError": True, "content": [{"type": "text", "text": f"{error}{details}"}]}

    def explain(self, error: BaseException) -> str:
        """Describe the cause of a failure, and the fix if there is one."""
        if self.share.ended:
            return self.share.ended
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MCPError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, ToolError):
            return error.message
        if isinstance(error, AuthorizationRequiredError):
            login = f"mcp login {self.entry.name}"
            return f"It needs a sign-in. Send /{login}, or on Sayso's machine, run: sayso {login}"
        if self._status in (401, 403) and not isinstance(error, OAuthError):
            return f'It refused the credentials (HTTP {self._status}). Check its "headers".'
        if self._status >= 400 and not isinstance(error, OAuthError):
            return f'It answered HTTP {self._status}. If that lasts, check its "url" and "type".'
        if isinstance(error, httpx2.RequestError):
            cause = (
                f"{httpx2.URL(self.entry.url).host} cannot be reached: {str(error) or repr(error)}"
            )
        else:
            cause = "It did not answer in time" if isinstance(error, TimeoutError) else str(error)
        mask = self._rt.settings.secrets.mask
        said = " ".join(mask(self._stderr.decode(errors="replace")).split())[-400:]
        cause = one_line(mask(cause or type(error).__name__), 300).rstrip(".")
        return visible(f"{cause}." + (f" Its last words: {said}" if said else ""))

    async def _resources(self, uri: str | None) -> Json:
        if uri:
            parts = _wire(await self._client.read_resource(uri))["contents"]
            return {"content": [{"type": "resource", "resource": part} for part in parts]}
        links: list[Json] = []
        cursor = None
        for _ in range(MAX_PAGES):
            page = await self._client.list_resources(cursor=cursor)
            links += map(_wire, page.resources)
            if not (cursor := page.next_cursor):
                break
        with suppress(MCPError):  # Many servers with resources do not know this request.
            templates = (await self._client.list_resource_templates()).resource_templates
            links += [_wire(template) | {"uri": template.uri_template} for template in templates]
        return {"content": [link | {"type": "resource_link"} for link in links]}

    async def _filter_listing(
        self, message: Any, call_next: Callable[[Any], Awaitable[Json]]
    ) -> Json:
        """Keep the raw tool listing, and pass the library only the tools and fields it accepts.

        The library would refuse the whole listing for one malformed tool.
        """
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self._listed += result["tools"]
        bare = [
            {"name": tool["name"], "inputSchema": {"type": "object"} | tool["inputSchema"]}
            for tool in result["tools"]
            if not catalog.fault_in(tool)
        ]
        return result | {"tools": [tool for tool in bare if _is_valid(tool)]}

    def _callback(self, kind: requests.Kind, result: type[BaseModel]) -> Any:
        """Build the handler for one kind of server request.

        It is None unless the entry allows that kind, so that the capability is not even announced.
        """

        async def answer(context: object, params: BaseModel | None = None) -> BaseModel:
            try:
                reply = await self._answer(kind, _wire(params) if params else {})
            except ToolError as error:
                return types.ErrorData(code=types.INVALID_REQUEST, message=error.message)
            return result.model_validate(reply)

        return answer if getattr(self.entry, kind) else None

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST" or entry.type == "sse":
                self._status = response.status_code

        entry = self.entry
        has_own = "authorization" in map(str.lower, entry.headers)
        http = await asyncio.to_thread(  # Loading the certificates takes a while.
            httpx2.AsyncClient,
            headers={name: value.strip() for name, value in entry.headers.items()},
            auth=None if has_own else oauth.auth_for(self._rt, entry),
            timeout=httpx2.Timeout(HTTP_TIMEOUT, read=None),
            event_hooks={"response": [note]},
        )
        if entry.type == "sse":
            async with sse_client(
                entry.url,
                httpx_client_factory=lambda *_, **__: http,
                max_sse_event_size=MAX_MESSAGE_BYTES,
            ) as streams:
                yield streams
            return
        transport = streamable_http_client(
            entry.url,
            http_client=http,
            max_sse_event_size=MAX_MESSAGE_BYTES,
            keep_open_on_network_error=True,
        )
        async with http, transport as streams:
            yield streams

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        """Start the server and carry its messages over pipes.

        The library's own transport is not used, because its children outlive a killed parent.
        """
        entry = self.entry
        argv = list(map(_expand_home, (entry.command, *entry.args)))
        to_client, received = anyio.create_memory_object_stream[SessionMessage]()
        sent, to_server = anyio.create_memory_object_stream[SessionMessage]()

        async def read(stdout: asyncio.StreamReader) -> None:
            with to_client, suppress(anyio.BrokenResourceError):
                try:
                    while line := await stdout.readline():
                        if message := _parse(entry.name, line):
                            await to_client.send(message)
                except ValueError:
                    self._stderr = b"(a message of over %d MB)" % (MAX_MESSAGE_BYTES >> 20)
                # Let stderr arrive: it says why it ended.
                await asyncio.wait([tasks[0]], timeout=1)

        async def write(stdin: asyncio.StreamWriter) -> None:
            async for item in to_server:
                line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
                with suppress(ConnectionError):  # `read` reports the end.
                    stdin.write(f"{line}\n".encode())
                    await stdin.drain()

        async def keep(stderr: asyncio.StreamReader) -> None:
            while chunk := await stderr.read(spawn.CHUNK):
                self._stderr = (self._stderr + chunk)[-KEPT_ERRORS:]

        async with spawn.start(
            argv,
            cwd=await asyncio.to_thread(self._folder),
            env=entry.env,
            stdin=asyncio.subprocess.PIPE,
            line_limit=MAX_MESSAGE_BYTES,
            share=self.share,
        ) as process:
            assert process.stdin
            assert process.stdout
            assert process.stderr
            pumps = (keep(process.stderr), read(process.stdout), write(process.stdin))
            tasks = [self._rt.spawn(pump, f"A pipe of {entry.name}") for pump in pumps]
            with to_client, received, sent, to_server:
                try:
                    yield received, sent
                finally:
                    for task in tasks:
                        task.cancel()

    def _folder(self) -> Path:
        """Find or create the server's working folder.

        The default is not the workspace, where the model could leave a package.json for npx to
        find.
        """
        if not self.entry.cwd:
            folder = self._rt.home / "mcp" / self.entry.name
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        elif not (folder := self._rt.home / Path(self.entry.cwd).expanduser()).is_dir():
            raise ToolError("unavailable", f'Its "cwd", {folder}, is not a folder.')
        return folder


def _expand_home(word: str) -> str:
    return str(Path(word).expanduser()) if word.startswith("~/") else word


def _parse(server: str, line: bytes) -> SessionMessage | None:
    try:
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(line, by_name=False))
    except ValidationError:
        log.debug("%s printed something that is not MCP: %r", server, line[:200])
        return None


def _is_valid(tool: Json) -> bool:
    schema = tool["inputSchema"]
    required, properties = schema.get("required", []), schema.get("properties", {})
    return (
        isinstance(required, list)
        and all(isinstance(name, str) for name in required)
        and all(isinstance(part, dict) for part in properties.values())
    )


def _wire(model: BaseModel) -> Json:
    return model.model_dump(by_alias=True, mode="json", exclude_none=True)
