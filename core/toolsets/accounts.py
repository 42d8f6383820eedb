"""The services `mail`, `calendar` and `drive`, which exist once an account is connected."""

from core.accounts import google
from core.accounts.book import Accounts
from core.runtime import Runtime
from core.tools import once


def install(rt: Runtime) -> None:
    rt.settings.declare(google.API_URL)
    rt.shared(Accounts).install()
    rt.hooks.sweepers.append(once.sweep)
