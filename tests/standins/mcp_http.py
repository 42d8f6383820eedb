"""An MCP server over Streamable HTTP that is its own OAuth provider."""

import base64
import hashlib
import secrets
from urllib.parse import urlencode

from aiohttp import web

from .server import Server

TOOL = {"name": "whoami", "inputSchema": {"type": "object"}}


class RemoteMcp(Server):
    """Serves `{url}/mcp` to whoever has one of `access`. `down` makes it answer 503."""

    def __init__(self) -> None:
        super().__init__()
        self.access: set[str] = set()
        self.refresh: set[str] = set()
        self.down = False
        self._challenges: dict[str, str] = {}

    def _routes(self) -> list[web.RouteDef]:
        return [
            web.post("/mcp", self._mcp),
            web.get("/.well-known/oauth-protected-resource/mcp", self._resource),
            web.get("/.well-known/oauth-authorization-server", self._provider),
            web.post("/register", self._register),
            web.get("/authorize", self._authorize),
            web.post("/token", self._token),
        ]

    async def _mcp(self, request: web.Request) -> web.Response:
        if self.down:
            return web.Response(status=503)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.access:
            return web.Response(status=401, headers={"WWW-Authenticate": "Bearer"})
        message = await request.json()
        if "id" not in message:
            return web.Response(status=202)
        result = {
            "initialize": {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "stand-in", "version": "1"},
            },
            "tools/list": {"tools": [TOOL]},
            "tools/call": {"content": [{"type": "text", "text": f"You are {token}"}]},
        }.get(message["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], **body})

    async def _resource(self, request: web.Request) -> web.Response:
        return web.json_response(
            {"resource": f"{self.url}/mcp", "authorization_servers": [self.url]}
        )

    async def _provider(self, request: web.Request) -> web.Response:
        return web.json_response(
            {
                "issuer": self.url,
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "registration_endpoint": f"{self.url}/register",
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["none"],
            }
        )

    async def _register(self, request: web.Request) -> web.Response:
        return web.json_response(await request.json() | {"client_id": "client"}, status=201)

    async def _authorize(self, request: web.Request) -> web.Response:
        code = secrets.token_hex(8)
        self._challenges[code] = request.query["code_challenge"]
        query = urlencode({"code": code, "state": request.query["state"]})
        raise web.HTTPFound(f"{request.query['redirect_uri']}?{query}")

    async def _token(self, request: web.Request) -> web.Response:
        form = await request.post()
        proof = hashlib.sha256(str(form.get("code_verifier")).encode()).digest()
        challenge = base64.urlsafe_b64encode(proof).decode().rstrip("=")
        proven = self._challenges.pop(str(form.get("code")), None) == challenge
        if not proven and form.get("refresh_token") not in self.refresh:
            return web.json_response({"error": "invalid_grant"}, status=400)
        access, refresh = secrets.token_hex(12), secrets.token_hex(12)
        self.access.add(access)
        self.refresh = {refresh}
        return web.json_response(
            {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"}
        )
