"""Tools from MCP servers. Only `connection` and `oauth` import the `mcp` package."""

from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.toolsets.mcp import calling, requests
from core.toolsets.mcp.hub import Hub
from core.toolsets.mcp.server import IDLE


def install(rt: Runtime) -> None:
    hub = rt.shared(Hub)
    rt.settings.declare(IDLE)
    rt.shared(Hooks).mcp_servers = lambda: list(hub.servers)
    rt.shared(Hooks).reloaders.append(hub.reload)
    rt.shared(Hooks).workers.append(hub.watch)
    rt.shared(Hooks).waits[calling.KIND] = calling.SUSPENDED
    rt.shared(Hooks).waits[requests.KIND] = requests.REQUEST
