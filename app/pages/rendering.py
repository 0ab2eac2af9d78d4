"""Turning templates and errors into responses, each with the site's security headers."""

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException

from app.core.errors import ServiceError, TryLater
from app.limits import status_of
from app.pages.visit import COOKIE, SignInNeeded, csrf_token
from app.records import wording
from models.subject import InvalidField

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}

_templates = Environment(
    loader=PackageLoader("app.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals["wording"] = wording


def page(request: Request, template: str, problem: Exception | None = None, **context: object) -> Response:
    """Render a template. `problem` is shown in it, and sets the status."""
    shared = {
        "visitor": getattr(request.state, "visitor", None),
        "csrf": csrf_token(request.cookies.get(COOKIE, "")),
        "path": request.url.path,
        "problem": problem and _message(problem),
    }
    html = _templates.get_template(template).render(shared | context)
    headers = {"Retry-After": str(problem.retry_after_s)} if isinstance(problem, TryLater) else None
    return HTMLResponse(html, _status(problem) if problem else 200, headers)


def redirect(location: str) -> Response:
    return RedirectResponse(location, 303)


def _status(problem: Exception) -> int:
    return problem.status_code if isinstance(problem, HTTPException) else status_of(problem)


def _message(problem: Exception) -> str:
    return problem.detail if isinstance(problem, HTTPException) else str(problem)


def _refusal(request: Request, error: Exception) -> Response:
    from_script = request.headers.get("Accept") == "application/json"
    if isinstance(error, SignInNeeded):
        if from_script:
            return JSONResponse({"message": "Your session has ended. Reload the page to sign in again."}, 401)
        wanted = request.url.path if request.method == "GET" else "/"
        return redirect("/sign-in" if wanted == "/" else f"/sign-in?{urlencode({'next': wanted})}")
    if from_script:
        field = error.field if isinstance(error, InvalidField) else None
        return JSONResponse({"message": _message(error), "field": field}, _status(error))
    return page(request, "problem.html", error)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_page(request: Request) -> Response:
            try:
                response = await handle(request)
            except (SignInNeeded, ServiceError, InvalidField, HTTPException) as error:
                response = _refusal(request, error)
            response.headers.update(HEADERS)
            return response

        return handle_as_page


def page_router() -> APIRouter:
    return APIRouter(route_class=_PageRoute)
