"""Slack's settings."""

from core.errors import UserError
from core.settings import Setting, Settings, parse_list, parse_url

BOT_TOKEN = Setting("SLACK_BOT_TOKEN", str, "", "xoxb-...", "The Slack app's bot token")
APP_TOKEN = Setting(
    "SLACK_APP_TOKEN", str, "", "xapp-...", "The Slack app's app-level token, for Socket Mode"
)
USER_TOKEN = Setting(
    "SLACK_USER_TOKEN", str, "", "xoxp-...", "Lets the Slack tools search, and read that user's DMs"
)
API_URL = Setting(
    "SLACK_API_URL",
    parse_url,
    "https://slack.com/api/",
    "https://slack-gov.com/api/",
    "Where Slack's Web API is",
)

READ_UNTIL = "slack.read_until"  # The stored time up to which messages have been read.
FIRST_CONNECTED = "slack.first_connected"  # What came before it was for another program.

USER_SCOPES = parse_list("""
    channels:history channels:read files:read groups:history groups:read im:history im:read
    mpim:history mpim:read search:read
""")

WHERE_TO_GET = {
    BOT_TOKEN: "Copy the Bot User OAuth Token (xoxb-...) from OAuth & Permissions "
    "at https://api.slack.com/apps.",
    APP_TOKEN: "Make an app-level token (xapp-...) with the scope connections:write "
    "under Basic Information at https://api.slack.com/apps.",
    USER_TOKEN: "Under OAuth & Permissions at https://api.slack.com/apps, add the user scopes "
    f"{', '.join(USER_SCOPES)}. Reinstall the app, and copy the User OAuth Token (xoxp-...).",
}


def tokens(settings: Settings) -> bool:
    """Tell whether Slack's tokens are set. Raise UserError for a pair that cannot work."""
    bot, app = settings[BOT_TOKEN], settings[APP_TOKEN]
    if not bot and not app:
        return False
    if bot.startswith("xapp-") and app.startswith("xoxb-"):
        raise UserError(
            f"{BOT_TOKEN.name} and {APP_TOKEN.name} are swapped. "
            "The bot token starts with xoxb-, the app token with xapp-."
        )
    for setting in (BOT_TOKEN, APP_TOKEN):
        check_form(settings, setting)
    return True


def check_form(settings: Settings, setting: Setting[str]) -> None:
    """Raise UserError if a token is missing, or does not look like one of its kind."""
    fix = WHERE_TO_GET[setting]
    token, prefix = settings[setting], setting.example.rstrip(".")
    if not token:
        raise UserError(f"{setting.name} is missing, and Slack needs both tokens. {fix}")
    if not token.startswith(prefix) or not all("!" <= letter <= "~" for letter in token):
        raise UserError(
            f"{setting.name} is wrong: it must be one word that starts with {prefix}. {fix}"
        )
