"""The machine that Sayso runs on. Each tool is offered only where it can work."""

from dataclasses import replace

from core.runtime import Runtime
from core.settings import HOST_TOOLS
from core.tools.registry import Registry
from core.toolsets.host import desktop, power, processes, status, volume
from core.toolsets.host.programs import installed


def install(rt: Runtime) -> None:
    def lacks(*programs: str) -> str | None:
        return None if installed(programs) else f"It needs {' or '.join(programs)} on PATH."

    rt.settings.declare(HOST_TOOLS)
    rt.shared(Registry).need(
        "host", lambda: None if rt.settings[HOST_TOOLS] else f"Set {HOST_TOOLS.name}=true."
    )
    rt.shared(Registry).need("power", lambda: lacks("shutdown"))
    rt.shared(Registry).need("sound", lambda: lacks(*volume.MIXERS))
    rt.shared(Registry).need("displays", desktop.lacks_displays)
    rt.shared(Registry).need("screen capture", desktop.lacks_capture)
    rt.shared(Registry).need("browser", desktop.lacks_browser)
    power_input = power.Power if desktop.has_desktop() else power.HeadlessPower
    rt.shared(Registry).add(
        "host",
        "this machine: disk, memory, services, logs, processes, power, desktop",
        [
            status.system_status,
            status.user_directories,
            processes.list_processes,
            processes.start_process,
            processes.kill_process,
            replace(power.power_control, input=power_input),
            volume.volume_control,
            desktop.list_displays,
            desktop.screenshot,
            desktop.open_browser,
        ],
    )
