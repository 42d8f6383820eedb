"""One HTTP request to a provider, with a bounded answer and no doubt about what a failure means."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from core.runtime import Runtime
from core.types.results import ToolError

if TYPE_CHECKING:
    import httpx

READING = ("GET", "OPTIONS", "PROPFIND", "REPORT")


async def exchange(
    rt: Runtime, who: str, limit: int, method: str, url: str, **options: Any
) -> httpx.Response:
    """`who` names the provider in failures, and `limit` is the most bytes that it may send."""
    import httpx

    body = bytearray()
    try:
        async with rt.http.stream(method, url, **options) as response:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > limit:
                    message = f"The answer from {who} is over {limit >> 20} MB."
                    raise ToolError("too_large", message, "Ask for less.")
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout) as error:
        raise lost("GET", f"{who} cannot be reached ({type(error).__name__})") from None
    except httpx.RequestError as error:
        raise lost(method, f"The connection to {who} broke ({type(error).__name__})") from None
    names = ("Content-Type", "ETag", "DAV")
    kept = {name: response.headers[name] for name in names if name in response.headers}
    return httpx.Response(response.status_code, headers=kept, content=bytes(body))


def lost(method: str, cause: str) -> ToolError:
    """No usable answer came. A read can be repeated, but a change may have arrived."""
    if method in READING:
        return ToolError("unreachable", f"{cause}.", "Try again later.")
    return ToolError("uncertain", f"{cause}.")
