"""Stand-ins that fail at random, and tell the run of each request that is part of some work."""

import random
from collections import Counter
from collections.abc import Callable
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from tests.standins import Message, Model, Slack, Telegram

FAULTS = ("429", "5xx", "dropped before it acted", "dropped after it acted")
STAGES = {
    "completions": "model",
    "sendMessage": "send",
    "chat.postMessage": "send",
    "editMessageText": "card",
    "chat.update": "card",
    "answerCallbackQuery": "card",
}


class Weather:
    def __init__(self, chance: random.Random, rate: float, notice: Callable[[str], None]) -> None:
        self.chance, self.rate, self.notice = chance, rate, notice
        self.faults: Counter[str] = Counter()

    def draw(self) -> str | None:
        if self.chance.random() >= self.rate:
            return None
        fault = self.chance.choice(FAULTS)
        self.faults[fault] += 1
        return fault


class Flaky:
    weather: Weather

    def _routes(self) -> list[web.RouteDef]:
        return [
            route
            if route.path == "/socket"
            else web.route(route.method, route.path, partial(self._unreliably, route.handler))
            for route in super()._routes()
        ]

    async def _unreliably(self, handler: Handler, request: web.Request) -> web.StreamResponse:
        method, fault = request.path.rpartition("/")[2], self.weather.draw()
        if method in STAGES:
            self.weather.notice(STAGES[method])
        await request.read()
        if fault == "429":
            return _error(429, "ratelimited")
        if fault == "5xx":
            return _error(self.weather.chance.choice([500, 502, 503]), "internal_error")
        response = web.Response() if fault == FAULTS[2] else await handler(request)
        if fault and request.transport:
            request.transport.abort()
        return response


class FlakyChat(Flaky):
    def messages_from(self, place: int) -> list[Message]:
        return self._messages[place:]


class FlakyTelegram(FlakyChat, Telegram): ...


class FlakySlack(FlakyChat, Slack): ...


class FlakyModel(Flaky, Model): ...


def _error(status: int, reason: str) -> web.Response:
    """One body with the fields that each of the three services gives."""
    body = {"ok": False, "error": reason, "error_code": status, "description": reason}
    if status != 429:
        return web.json_response(body, status=status)
    body["parameters"] = {"retry_after": 1}
    return web.json_response(body, status=status, headers={"Retry-After": "1"})
