"""The clinic's screenings, those that need attention first."""

import hashlib
from typing import Any
from urllib.parse import urlencode

from fastapi import Response

from app.core import lists
from app.pages.downloads import attachment
from app.pages.rendering import page, page_router, redirect
from app.pages.visit import Anyone, Clinician
from app.records.table import screenings_csv

VIEWS: dict[str, tuple[str, dict[str, Any]]] = {
    "all": ("All", {}),
    "unreviewed": ("To review", {"reviewed": False}),
    "flagged": ("Flagged", {"flagged": True}),
    "refused": ("Refused", {"status": "refused"}),
    "reviewed": ("Reviewed", {"reviewed": True}),
}

router = page_router()


@router.get("/")
def worklist(visit: Anyone, search: str = "", view: str = "all", cursor: str | None = None) -> Response:
    """Show one page of the list. A browser that already shows this very state gets a 204, and no trail."""
    if visit.caller.role == "admin":
        return redirect("/admin")
    view = view if view in VIEWS else "all"
    query = _query(search, view, cursor)
    with visit.backend.reading() as db:
        state = hashlib.sha256(repr(lists.outline(db, visit.caller, query)).encode()).hexdigest()
    if visit.request.headers.get("X-Shown-State") == state:
        return Response(status_code=204)
    with visit.backend.transaction() as db:
        listed = lists.page(db, visit.caller, query)

    def link(path: str = "/", **changes: str) -> str:
        wanted = {"search": search, "view": view} | changes
        return f"{path}?{urlencode({name: value for name, value in wanted.items() if value})}"

    shown = {"search": search, "view": view, "cursor": cursor}
    return page(
        visit.request, "worklist.html", None, listed=listed, views=VIEWS, link=link, state=state, **shown
    )


@router.get("/screenings.csv")
def export(visit: Clinician, search: str = "", view: str = "all") -> Response:
    with visit.backend.transaction() as db:
        records = lists.records(db, visit.caller, _query(search, view, None))
    return Response(screenings_csv(records), 200, attachment("screenings.csv"), "text/csv")


def _query(search: str, view: str, cursor: str | None) -> lists.Query:
    _, conditions = VIEWS.get(view, VIEWS["all"])
    return lists.Query(search=search, order="worklist", cursor=cursor, **conditions)
