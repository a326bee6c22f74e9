"""Keeping web pages away from a server that is meant for this machine alone.

A browser lets any page post to localhost, and lets it read the answers once the page's own name
resolves there. `Origin` gives away the first, and `Host` the second.
"""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class KnownHosts:
    """Passes on requests to and from this machine's own names, and the `allowed` ones."""

    def __init__(self, app: ASGIApp, allowed: Collection[str]) -> None:
        self._app, self._allowed = app, {"localhost", *map(_name_in, allowed)} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, app = Headers(scope=scope), self._app
        for header in ("Host", "Origin"):
            if header in headers and not self._knows(headers[header]):
                message = (
                    f"The {header} {headers[header][:256]!r} is not this server's. If it is your "
                    "proxy's, start the server with --allow-host and that name."
                )
                app = JSONResponse({"error": message}, 403)
        await app(scope, receive, send)

    def _knows(self, address: str) -> bool:
        name = _name_in(address)
        try:
            return name in self._allowed or ipaddress.ip_address(name).is_loopback
        except ValueError:
            return name.endswith(".localhost")


def _name_in(address: str) -> str:
    """Without scheme or port, and in lower case."""
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""
