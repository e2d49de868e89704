"""Who may see the dashboard.

A web page elsewhere can point a name of its own at this machine (DNS rebinding), so only known
names are answered. An IP address cannot be rebound, so a request to any address is answered.
"""

import hashlib
import hmac
import ipaddress
import socket

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from vgatewayd.config.web import Web

COOKIE_AGE_S = 365 * 24 * 3600


def guard(settings: Web) -> Middleware:
    own = socket.gethostname()
    names = {name.lower() for name in ("localhost", own, f"{own}.local", *settings.names)}
    token = settings.token and _digest(settings.token)
    # Cookies ignore ports, so each token has a cookie of its own.
    cookie = f"vgatewayd-{_digest(token or '')[:8]}"

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _is_known(request, names):
            raise web.HTTPForbidden(text="This host name is not among the `names` in [web].\n")
        if not token:
            return await handler(request)
        if request.path == "/" and _same(_digest(request.query.get("token", "")), token):
            welcome = web.Response(status=303, headers={"Location": "./"})
            welcome.set_cookie(cookie, token, max_age=COOKIE_AGE_S, httponly=True, samesite="Lax")
            return welcome
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if _same(_digest(bearer), token) or _same(request.cookies.get(cookie, ""), token):
            return await handler(request)
        raise web.HTTPUnauthorized(
            text="Add ?token=... to this address, with the `token` from [web].\n",
            headers={"WWW-Authenticate": "Bearer"},
        )

    return check


def _is_known(request: web.Request, names: set[str]) -> bool:
    try:
        host = request.url.host or ""
        return host.lower().removesuffix(".") in names or bool(ipaddress.ip_address(host))
    except ValueError:
        return False


def _digest(secret: str) -> str:
    """A `+` that is pasted into an address arrives as a space, so the two count as the same."""
    return hashlib.sha256(secret.replace(" ", "+").encode(errors="replace")).hexdigest()


def _same(shown: str, wanted: str) -> bool:
    return hmac.compare_digest(shown.encode(errors="replace"), wanted.encode())
