"""Privacy mode, which keeps most of a group's messages from a bot, even plain mentions."""

from bot.telegram import API_URL, TOKEN
from core.chat.channel import DeliveryError
from core.errors import UserError
from core.settings import Settings


async def is_on(settings: Settings) -> bool:
    """Ask Telegram whether the bot is in privacy mode. Raises UserError if it does not answer."""
    from bot.telegram.api import Api

    api = Api(settings[TOKEN], settings[API_URL])
    try:
        me = await api.get_me()
    except DeliveryError as error:
        raise UserError(f"{error}. Try again in a minute.") from None
    finally:
        await api.close()
    return not me.get("can_read_all_group_messages")
