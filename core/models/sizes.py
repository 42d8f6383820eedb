"""Estimating a number of tokens before the provider has counted them."""

import json

from core.types.messages import AssistantMessage, Message, Request, UserMessage, images_in

BYTES_PER_TOKEN = 3.5
IMAGE_TOKENS = 1500
MESSAGE_TOKENS = 5


def of_text(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return round(size / BYTES_PER_TOKEN)


def of_message(message: Message) -> int:
    if isinstance(message, UserMessage):
        texts = [message.text]
    elif isinstance(message, AssistantMessage):
        texts = [message.text, *(call.name + call.arguments for call in message.calls)]
    else:
        texts = [result.text for result in message.results]
    return sum(MESSAGE_TOKENS + of_text(t) for t in texts) + IMAGE_TOKENS * len(images_in(message))


def of_preamble(request: Request) -> int:
    """Estimate the tokens of the system prompt and the tools, which no summary makes smaller."""
    tools = [(t.name, t.description, t.schema) for t in (*request.tools, *request.loaded)]
    return of_text(request.system) + of_text(json.dumps(tools, separators=(",", ":")))


def of_request(request: Request) -> int:
    return of_preamble(request) + sum(map(of_message, request.messages))
