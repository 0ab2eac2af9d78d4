"""HTTP rules that the API and the site share: the size of a body, and the status of each error."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core import errors
from app.core.submission import MAX_LANDMARK_BYTES
from models.result import MAX_SCAN_BYTES
from models.subject import InvalidField

MAX_PLAIN_BYTES = 2**20
MAX_UPLOAD_BYTES = MAX_SCAN_BYTES + MAX_LANDMARK_BYTES + MAX_PLAIN_BYTES

STATUSES: dict[type[Exception], int] = {
    errors.WrongPassword: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Stale: 412,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    InvalidField: 422,
    errors.TryLater: 429,
    errors.NoActiveModel: 503,
}


def status_of(error: Exception) -> int:
    return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 500)


def allow_upload(request: Request) -> None:
    """Let this request carry a scan. Call it once the caller is known, and before reading the body."""
    request.scope["facescreen.uploading"] = True


class BodyLimit:
    """Refuses a body as it streams in. Starlette's own limit is fixed before the caller is known."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        length = Headers(scope=scope).get("content-length", "")
        declared, received = int(length) if length.isdecimal() else 0, 0

        async def receive_within_limit() -> Message:
            nonlocal received
            _check(scope, declared)
            message = await receive()
            received += len(message.get("body", b""))
            _check(scope, received)
            return message

        return await self.app(scope, receive_within_limit, send)


def _check(scope: Scope, size: int) -> None:
    if not scope.get("facescreen.uploading"):
        if size > MAX_PLAIN_BYTES:
            raise HTTPException(413, f"The request is over {MAX_PLAIN_BYTES // 2**20} MiB.")
    elif size > MAX_UPLOAD_BYTES:
        advice = "Export the scan with fewer triangles, or without its textures."
        raise HTTPException(413, f"The upload is over {MAX_SCAN_BYTES // 2**20} MiB. {advice}")
