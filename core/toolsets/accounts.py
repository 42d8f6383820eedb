"""The services `mail`, `calendar` and `drive`, which exist once an account is connected."""

from core.accounts import google
from core.accounts.connected import Accounts
from core.runs.hooks import Hooks
from core.runtime import Runtime
from core.tools import idempotency


def install(rt: Runtime) -> None:
    rt.settings.declare(google.API_URL)
    rt.shared(Accounts).install()
    rt.shared(Hooks).sweepers.append(idempotency.sweep)
