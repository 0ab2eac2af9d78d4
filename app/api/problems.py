"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import iter_route_contexts
from pydantic import Field
from sqlalchemy import exc
from starlette.exceptions import HTTPException

from app.core import logs
from app.core.errors import ServiceError, TryLater
from app.limits import status_of
from models.result import Plain
from models.subject import InvalidField

MEDIA_TYPE = "application/problem+json"
OUTAGE_RETRY_AFTER_S = 5
# An unknown field's name is the caller's own text, of any length.
MAX_QUOTED_CHARACTERS = 60

MEANINGS = {
    400: "The body cannot be parsed.",
    401: "The key is missing, unknown or revoked.",
    403: "The key's role does not allow this.",
    404: "There is no such thing, or it is another clinic's.",
    409: "It is not in a state that allows this.",
    413: "The body is too large.",
    422: "A field cannot be used. `errors` names it and says what is accepted.",
    429: "The clinic has too many screenings waiting. See `Retry-After`.",
    503: "No model is active, or the database is away (then with `Retry-After`).",
}

log = structlog.get_logger()


class FieldError(Plain):
    field: str
    message: str


class Problem(Plain):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] | None = None
    request_id: str | None = Field(default=None, description="Finds this request in the logs.")


def problem(
    status: int, detail: str, errors: list[FieldError] | None = None, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    title = HTTPStatus(status).phrase
    body = Problem(title=title, status=status, detail=detail, errors=errors, request_id=logs.request_id())
    return JSONResponse(body.model_dump(exclude_none=True), status, headers, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI description of these error responses."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": MEANINGS[status], "content": content} for status in statuses}


def install(app: FastAPI) -> None:
    @app.exception_handler(ServiceError)
    async def refused(_: Request, error: ServiceError) -> JSONResponse:
        headers = {"Retry-After": str(error.retry_after_s)} if isinstance(error, TryLater) else None
        return problem(status_of(error), error.message, headers=headers)

    @app.exception_handler(InvalidField)
    async def invalid(_: Request, error: InvalidField) -> JSONResponse:
        return problem(422, error.message, [FieldError(field=error.field, message=error.message)])

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        errors = [_field_error(found) for found in error.errors()]
        return problem(422, " ".join(found.message for found in errors), errors)

    @app.exception_handler(HTTPException)
    async def http(request: Request, error: HTTPException) -> JSONResponse:
        headers = {"Allow": _allowed_methods(request)} if error.status_code == 405 else error.headers
        return problem(error.status_code, error.detail, headers=headers)

    @app.exception_handler(exc.OperationalError)
    @app.exception_handler(exc.TimeoutError)
    async def outage(_: Request, error: Exception) -> JSONResponse:
        log.warning("database_unreachable", error=type(error).__name__)
        headers = {"Retry-After": str(OUTAGE_RETRY_AFTER_S)}
        return problem(503, "The database is not answering. Try again shortly.", headers=headers)


def _allowed_methods(request: Request) -> str:
    """Return the methods of every route at this path. The router names only the first route's."""
    routes = [route for route in iter_route_contexts(request.app.routes) if route.methods]
    here = [route for route in routes if route.path_regex.match(request.url.path)]
    return ", ".join(sorted({method for route in here for method in route.methods or ()})) or "GET"


def _field_error(error: Mapping[str, Any]) -> FieldError:
    names = [part for part in error["loc"] if isinstance(part, str)]
    field = names[min(1, len(names) - 1)].encode(errors="replace").decode()[:MAX_QUOTED_CHARACTERS]
    if error["type"] == "missing":
        return FieldError(field=field, message=f"No {field} was given.")
    if error["type"] == "extra_forbidden":
        return FieldError(
            field=field, message=f"There is no field named {field!r}. See /docs for the fields."
        )
    return FieldError(field=field, message=f"{field}: {error['msg'].removeprefix('Value error, ')}.")
