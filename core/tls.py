"""The authorities that HTTPS trusts."""

import ssl
from functools import cache


@cache
def context() -> ssl.SSLContext:
    """Every client shares it, since each copy takes 50 ms to load and a megabyte to keep."""
    import httpx

    return httpx.create_ssl_context()
