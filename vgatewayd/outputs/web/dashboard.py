"""The live dashboard and `/metrics`.

The page asks for the state, and nothing is pushed. So a slow browser holds no queue, and while
nobody looks, nothing is rendered.
"""

import asyncio
import json
import os
import socket
import time
from collections.abc import Callable, Sequence
from functools import lru_cache

import structlog
from aiohttp import web

from vgatewayd.buses.listeners import Listen, listen_on
from vgatewayd.config.web import Web
from vgatewayd.core.errors import InputError
from vgatewayd.outputs.view import View
from vgatewayd.outputs.web.guard import guard
from vgatewayd.outputs.web.metrics import CONTENT_TYPE, render_metrics
from vgatewayd.outputs.web.page import render_page
from vgatewayd.pipeline.step import Step
from vgatewayd.signals.signal import Signal

NEW_DRIVE_AFTER_S = 600.0
SHARED_FOR_S = 0.2  # browsers that ask within this time get the same answer

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

log = structlog.get_logger()


class Dashboard:
    """Listens from the start, so that a port in use stops the daemon before it is ready."""

    def __init__(
        self, settings: Web, vehicle: str, signals: Sequence[Signal], listen: Listen = listen_on
    ) -> None:
        self._settings = settings
        self._view = View(vehicle, signals, NEW_DRIVE_AFTER_S)
        self._heard_at: float | None = None
        self._socket = _listen(settings, listen)
        host = "localhost" if settings.address.is_unspecified else str(settings.address)
        host = f"[{host}]" if ":" in host else host
        self.url = f"http://{host}:{self._socket.getsockname()[1]}/"

    def take(self, step: Step) -> None:
        self._view.take(step)
        if len(step.frames):
            self._heard_at = time.monotonic()

    async def run(self) -> None:
        runner = web.AppRunner(self._application(), access_log=None, shutdown_timeout=0.5)
        try:
            await runner.setup()
            await web.SockSite(runner, self._socket).start()
            log.info("dashboard is up", url=self.url)
            await asyncio.Event().wait()
        finally:
            await runner.cleanup()
            self._socket.close()

    def _application(self) -> web.Application:
        page = render_page("assist.js", "dashboard.js").encode()
        state = _shared(self._state)
        metrics = _shared(lambda: render_metrics(self._view.vehicle, self._view.overview))
        application = web.Application(middlewares=[guard(self._settings)])

        def serve(path: str, content_type: str, body: Callable[[web.Request], bytes]) -> None:
            async def answer(request: web.Request) -> web.Response:
                headers = _HEADERS | {"Content-Type": content_type}
                return web.Response(body=body(request), headers=headers)

            application.router.add_get(path, answer)

        serve("/", "text/html; charset=utf-8", lambda _: page)
        serve("/api/state", "application/json", lambda _: state())
        serve("/api/plot", "application/json", self._plot)
        serve("/metrics", CONTENT_TYPE, lambda _: metrics())
        return application

    def _state(self) -> bytes:
        silent_s = self._heard_at and time.monotonic() - self._heard_at
        return json.dumps(self._view.as_json(private=True) | {"silent_s": silent_s}).encode()

    def _plot(self, request: web.Request) -> bytes:
        if not (plot := self._view.plot(request.query.get("event", ""))):
            raise web.HTTPNotFound(text="That event has no plot.\n")
        return json.dumps(plot).encode()


def _shared(render: Callable[[], bytes]) -> Callable[[], bytes]:
    at_tick = lru_cache(maxsize=1)(lambda tick: render())
    return lambda: at_tick(time.monotonic() // SHARED_FOR_S)


def _listen(settings: Web, listen: Listen) -> socket.socket:
    family = socket.AF_INET if settings.address.version == 4 else socket.AF_INET6
    try:
        return listen(family, socket.SOCK_STREAM, (str(settings.address), settings.port))
    except OSError as error:
        raise InputError(
            f"[web] cannot listen on {settings.address} port {settings.port}: "
            f"{os.strerror(error.errno or 0)}; choose another `port` or `address`"
        ) from error
