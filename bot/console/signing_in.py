"""The only pages that need no session: the one with a code, and the link that works once."""

import re

from aiohttp import web

from bot.console.drawing import Templates
from bot.console.security import Attempts, Cookie
from core.chat import console_sessions
from core.chat.console_sessions import LIFETIME
from core.operations.console import CODE_LIFETIME, Visitors
from core.runtime import Runtime

# The first that a browser names counts, since each also names those that it descends from.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "Chrome|CriOS": "Chrome", "Safari": "Safari"}
_SYSTEMS = {name: name for name in ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")}
USED = "That link has been used, or is too old. `sayso console --link` prints a new one."


class SigningIn:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._codes, self._links, self._looks = Attempts(20), Attempts(20), Attempts(600)

    def count_look(self, request: web.Request) -> None:
        self._looks.count(request)

    async def by_code(self, request: web.Request) -> web.Response:
        """Show a browser its code. Once an owner has sent that, sign the browser in."""
        cookie, visitors = Cookie("visitor", request, self._rt.settings), self._rt.shared(Visitors)
        visitor = visitors.waiting().get(console_sessions.digest(token := cookie.value))
        here = "/" + request.raw_path.lstrip("/\\")
        if token and not visitor and (signed_in := await self._claim(request, token, here)):
            return signed_in
        if not visitor:
            self._codes.count(request)
            visitor = visitors.add(token := console_sessions.new_token(), _browser(request))
        platforms = sorted(self._rt.platforms_set_up, reverse=True)
        values = {"code": visitor.code, "platforms": platforms}
        response = await self._rt.shared(Templates).respond("sign_in.html", values, 401)
        cookie.set(response, token, 2 * CODE_LIFETIME)
        return response

    async def by_link(self, request: web.Request) -> web.Response:
        self._links.count(request)
        if signed_in := await self._claim(request, request.match_info["token"], "/"):
            return signed_in
        return await self._rt.shared(Templates).respond("problem.html", {"why": USED}, 403)

    async def _claim(self, request: web.Request, token: str, then: str) -> web.Response | None:
        rt, browser = self._rt, _browser(request)
        if not (new := await rt.store.run(console_sessions.claim, rt.settings, token, browser)):
            return None
        response = web.Response(status=303, headers={"Location": then})
        Cookie("session", request, rt.settings).set(response, new, LIFETIME)
        return response


def _browser(request: web.Request) -> str:
    """Describe a browser in words of our own, since a visitor chooses what its headers say."""
    agent = request.headers.get("User-Agent", "")
    browser, system = (
        next((name for sign, name in known.items() if re.search(sign, agent)), "")
        for known in (_BROWSERS, _SYSTEMS)
    )
    return f"{browser or 'An unknown program'}{f' on {system}' * bool(system)}, at {request.remote}"
