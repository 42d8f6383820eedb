"""Slack's lists of channels and people, and its search."""

from collections.abc import Mapping

from .server import ApiError, Json

MAX_PAGE = 3  # Slack may give fewer than the limit, so short pages test every caller's paging.


class Directory:
    """A listed direct chat is the user's. Any other `D…` is the bot's with someone."""

    def __init__(self, history: Mapping[str, dict[str, Json]]) -> None:
        self.channels: dict[str, Json] = {}
        self.users: dict[str, Json] = {}
        self.as_user = False  # Whose token the current request has.
        self._history = history

    def add_channel(self, channel_id: str, name: str, **fields: object) -> None:
        self.channels[channel_id] = {"id": channel_id, "name": name, "is_member": True} | fields

    def add_user(self, user_id: str, real_name: str, **profile: object) -> None:
        handle = real_name.split()[0].lower()
        names = {"id": user_id, "name": handle, "real_name": real_name, "tz": "Europe/Paris"}
        self.users[user_id] = names | {"profile": {"display_name": handle} | profile}

    def shows(self, channel_id: str) -> bool:
        return not channel_id.startswith("D") or self.as_user == (channel_id in self.channels)

    def list_channels(self, params: Json) -> Json:
        types = params.get("types", "public_channel").split(",")
        found = [c for c in self.channels.values() if _type(c) in types and self.shows(c["id"])]
        if params.get("exclude_archived"):
            found = [channel for channel in found if not channel.get("is_archived")]
        return _page("channels", found, params)

    def list_users(self, params: Json) -> Json:
        return _page("members", list(self.users.values()), params)

    def search(self, params: Json) -> Json:
        matches = [
            message | {"channel": channel}
            for channel in self.channels.values()
            for message in self._history.get(channel["id"], {}).values()
            if params["query"].lower() in message["text"].lower()
        ]
        size, page = int(params.get("count", 20)), int(params.get("page", 1))
        paging = {"count": size, "page": page, "pages": -(-len(matches) // size)}
        shown = matches[(page - 1) * size : page * size]
        return {"messages": {"total": len(matches), "paging": paging, "matches": shown}}


def _type(channel: Json) -> str:
    kinds = {"is_im": "im", "is_mpim": "mpim", "is_private": "private_channel"}
    return next((kind for flag, kind in kinds.items() if channel.get(flag)), "public_channel")


def _page(key: str, items: list[Json], params: Json) -> Json:
    if not (cursor := params.get("cursor") or "0").isdecimal():
        raise ApiError("invalid_cursor")
    end = int(cursor) + min(int(params.get("limit", MAX_PAGE)), MAX_PAGE)
    following = str(end) if end < len(items) else ""
    return {key: items[int(cursor) : end], "response_metadata": {"next_cursor": following}}
