"""Signing in and out."""

import re
import secrets

from fastapi import Request, Response

from app.core import sessions
from app.core.errors import Throttled, WrongPassword
from app.pages.forms import Fields
from app.pages.rendering import page, page_router, redirect
from app.pages.visit import COOKIE, Anyone, backend_of, csrf_token, set_cookie

# Only a plain path on this site may follow a sign-in, so that no link can lead from here to a look-alike.
LOCAL_PATH = re.compile(r"(/[a-z0-9-]+)+")

router = page_router()


@router.get("/sign-in")
def form(request: Request, next: str = "/") -> Response:
    cookie = request.cookies.get(COOKIE) or secrets.token_urlsafe(32)
    response = page(request, "sign_in.html", csrf=csrf_token(cookie), next=next, name="")
    if not request.cookies.get(COOKIE):
        set_cookie(request, response, cookie)
    return response


@router.post("/sign-in")
def sign_in(request: Request, fields: Fields) -> Response:
    name, wanted = fields.get("name", ""), fields.get("next", "/")
    address = request.client.host if request.client else ""
    try:
        token = sessions.sign_in(backend_of(request), name, fields.get("password", ""), address)
    except (WrongPassword, Throttled) as error:
        return page(request, "sign_in.html", error, next=wanted, name=name)
    response = redirect(wanted if LOCAL_PATH.fullmatch(wanted) else "/")
    set_cookie(request, response, token)
    return response


@router.post("/sign-out")
def sign_out(visit: Anyone, _: Fields) -> Response:
    with visit.backend.transaction() as db:
        sessions.sign_out(db, visit.request.cookies[COOKIE])
    response = redirect("/sign-in")
    response.delete_cookie(COOKIE)
    return response
