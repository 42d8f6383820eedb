"""The permissions that the bot token needs. The manifest in deploy/ asks for the same."""

from slack_sdk.errors import SlackApiError

from bot.slack.api import Api, network_errors
from bot.slack.settings import BOT_TOKEN
from core.chat.channel import TryLater
from core.errors import UserError
from core.settings import Settings, parse_list

NEEDED = parse_list("""
    app_mentions:read channels:history channels:read chat:write commands files:read files:write
    groups:history groups:read im:history im:read im:write mpim:history mpim:read users:read
""")


async def missing(settings: Settings) -> list[str] | None:
    """List the scopes that the bot token lacks, or return None if Slack does not say."""
    api = Api(settings)
    try:
        with network_errors():
            response = await api.client.auth_test(token=settings[BOT_TOKEN])
    except (SlackApiError, TryLater):
        raise UserError("Slack did not list the token's scopes. Try again in a minute.") from None
    finally:
        await api.close()
    granted = {name.lower(): v for name, v in response.headers.items()}.get("x-oauth-scopes")
    return None if granted is None else [s for s in NEEDED if s not in parse_list(granted)]
