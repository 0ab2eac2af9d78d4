"""What every request gets: an id, one log line, safe headers, and a plain reply to a bug."""

import re
import time
from uuid import uuid4

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import problems

# A proxy's id is kept so that its logs match ours. Anything else could smuggle text into the logs.
_PROXY_ID = re.compile(r"[A-Za-z0-9_-]{8,64}")
# Probes and scrapes come every few seconds, and would bury the rest.
_ROUTINE = ("/healthz", "/readyz", "/metrics")

log = structlog.get_logger()


class RequestLog:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _PROXY_ID.fullmatch(given) else uuid4().hex
        start, status = time.monotonic(), None

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                _add_headers(MutableHeaders(scope=message), scope, request_id)
            await send(message)

        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                await self.app(scope, receive, send_with_headers)
            except ClientDisconnect:
                log.info("client_left")
            except Exception:
                log.exception("request_failed")
                if status is None:
                    detail = "The service met an error. Its logs have it under this request id."
                    await problems.reply(Request(scope), 500, detail)(scope, receive, send_with_headers)
            _log(scope, status, time.monotonic() - start)
        return None


def _add_headers(headers: MutableHeaders, scope: Scope, request_id: str) -> None:
    headers["X-Request-ID"] = request_id
    headers.setdefault("X-Content-Type-Options", "nosniff")
    if scope["path"].startswith("/v1/"):
        headers["Cache-Control"] = "no-store"


def _log(scope: Scope, status: int | None, time_s: float) -> None:
    # The route's pattern, because the path and the query are the caller's text.
    route = getattr(scope.get("route"), "path", None)
    write = log.debug if route in _ROUTINE else log.info
    write("request", method=scope["method"], route=route, status=status, time_ms=round(1000 * time_s, 1))
