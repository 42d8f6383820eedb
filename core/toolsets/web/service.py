"""Asking a JSON service whose address the model did not pick."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from core.runtime import Runtime
from core.toolsets.web.download import USER_AGENT
from core.types.results import ToolError

SECONDS = 15


async def ask(
    rt: Runtime,
    name: str,
    url: str,
    *,
    params: dict[str, Any] | None = None,
    body: dict[str, Any] | None = None,
    headers: dict[str, str] | None = None,
    if_refused: str = "",
) -> Any:
    """GET, or POST if there is a body. No failure repeats the request or the service's words."""
    import httpx

    try:
        response = await rt.http.request(
            "POST" if body else "GET",
            url,
            params=params,
            json=body,
            headers={"User-Agent": USER_AGENT, "Accept": "application/json", **(headers or {})},
            timeout=SECONDS,
        )
    except httpx.HTTPError as error:
        raise ToolError("unreachable", f"{name} is unreachable ({type(error).__name__}).") from None
    status = response.status_code
    if status in (402, 429):
        raise ToolError("rate_limited", f"{name}'s rate limit or credit is used up.", "Try later.")
    if not response.is_success:
        # Brave answers a wrong key with 422.
        advice = f" {if_refused}" if if_refused and status in (401, 403, 422) else ""
        raise ToolError("http_error", f"{name} answered with status {status}.{advice}")
    with understood(name):
        return response.json()


@contextmanager
def understood(name: str) -> Iterator[None]:
    """Around code that picks an answer apart."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise ToolError("bad_answer", f"{name} answered in an unexpected form.") from error
