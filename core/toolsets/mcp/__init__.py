"""Tools from MCP servers. Only `connection` and `oauth` import the `mcp` package."""

from core.runtime import Runtime
from core.toolsets.mcp import calling, requests
from core.toolsets.mcp.hub import Hub
from core.toolsets.mcp.server import IDLE


def install(rt: Runtime) -> None:
    hub = rt.shared(Hub)
    rt.settings.declare(IDLE)
    rt.hooks.reloaders.append(hub.reload)
    rt.hooks.workers.append(hub.watch)
    rt.hooks.waits[calling.KIND] = calling.SUSPENDED
    rt.hooks.waits[requests.KIND] = requests.REQUEST
