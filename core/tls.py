"""The certificate authorities that HTTPS trusts."""

import ssl
from functools import cache


@cache
def context() -> ssl.SSLContext:
    """Return the TLS context that all clients share.

    A copy takes 50 ms to load and 1 MB to keep.
    """
    import httpx

    return httpx.create_ssl_context()
