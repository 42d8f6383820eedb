"""The `bash` tool: `reader` decides whether it asks, and `sandbox` confines it."""

from core.runtime import Runtime
from core.tools.registry import Registry
from core.toolsets.shell.sandbox import SANDBOX
from core.toolsets.shell.tool import bash


def install(rt: Runtime) -> None:
    rt.settings.declare(SANDBOX)
    rt.shared(Registry).add("shell", "run commands", [bash])
