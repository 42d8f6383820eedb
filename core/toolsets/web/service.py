"""Requests to JSON services whose address the model did not pick."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from core.runtime import Runtime
from core.tools import http
from core.toolsets.web.download import USER_AGENT
from core.types.results import ToolError

SECONDS = 15


async def fetch_json(
    rt: Runtime,
    name: str,
    url: str,
    *,
    params: dict[str, Any] | None = None,
    body: dict[str, Any] | None = None,
    headers: dict[str, str] | None = None,
    if_refused: str = "",
) -> Any:
    """Fetch JSON with a GET, or with a POST that changes nothing if there is a body.

    `if_refused` is the fix for a refused key. No failure quotes the request or the service.
    """
    response = await http.request(
        rt,
        name,
        "POST" if body else "GET",
        url,
        writes=False,
        params=params,
        json=body,
        headers={"User-Agent": USER_AGENT, "Accept": "application/json", **(headers or {})},
        timeout=SECONDS,
    )
    status = response.status_code
    if status in (402, 429):
        reason = "its rate limit or credit is used up"
        raise http.status_error(
            name, status, writes=False, reason=reason, code="rate_limited", advice="Try later."
        )
    if not response.is_success:
        # Brave answers a wrong key with 422. The fix goes in the message, which is all that
        # web_search shows of each provider's failure.
        fix = if_refused if status in (401, 403, 422) else ""
        raise http.status_error(name, status, writes=False, reason=fix, code="http_error")
    with parsing_answer(name):
        return response.json()


@contextmanager
def parsing_answer(name: str) -> Iterator[None]:
    """Turn the errors of code that reads a service's answer into the ToolError `bad_answer`."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise ToolError("bad_answer", f"{name} answered in an unexpected form.") from error
