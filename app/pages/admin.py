"""The admin's pages: uploading, comparing, activating and rolling back models."""

from collections.abc import Mapping

from fastapi import Response
from fastapi.responses import JSONResponse
from pydantic import FiniteFloat, TypeAdapter

from app.core import comparisons, releases
from app.pages.forms import Fields, Uploaded
from app.pages.rendering import page, page_router, redirect
from app.pages.visit import Admin, Visit
from models.result import DEFAULT_THRESHOLD, MAX_SCAN_BYTES
from models.subject import InvalidField

_FINITE = TypeAdapter(FiniteFloat)

router = page_router()


@router.get("/admin")
def models(visit: Admin) -> Response:
    with visit.backend.reading() as db:
        held = {
            "releases": releases.listing(db),
            "active": releases.active(db),
            "previous": releases.previous(db),
        }
    return page(visit.request, "models.html", None, max_bytes=MAX_SCAN_BYTES, **held)


@router.post("/admin/models")
def upload(visit: Admin, upload: Uploaded) -> Response:
    _, bundle = upload.file("bundle")
    with visit.backend.transaction() as db:
        release = releases.upload(db, visit.caller, bundle)
    return JSONResponse({"location": f"/admin/models/{release.id}"}, 202)


@router.get("/admin/models/{model_id}")
def model(visit: Admin, model_id: str) -> Response:
    return _page(visit, model_id)


@router.post("/admin/models/{model_id}/compare")
def compare(visit: Admin, model_id: str, fields: Fields) -> Response:
    try:
        count = _number(fields, "count")
        with visit.backend.transaction() as db:
            scans = comparisons.DEFAULT_COUNT if count is None else int(count)
            comparisons.start(db, visit.caller, model_id, scans, _number(fields, "threshold"))
    except InvalidField as error:
        return _page(visit, model_id, error)
    return redirect(f"/admin/models/{model_id}#comparison")


@router.post("/admin/models/{model_id}/activate")
def activate(visit: Admin, model_id: str, fields: Fields) -> Response:
    acknowledged = bool(fields.get("acknowledge_simulated"))
    try:
        with visit.backend.transaction() as db:
            releases.activate(db, visit.caller, model_id, _number(fields, "threshold"), acknowledged)
    except InvalidField as error:
        return _page(visit, model_id, error)
    return redirect("/admin")


def _number(fields: Mapping[str, str], name: str) -> float | None:
    """Read an <input type=number>, which browsers send with a decimal point in every locale."""
    if not fields.get(name):
        return None
    try:
        return _FINITE.validate_strings(fields[name])
    except ValueError:
        raise InvalidField(name, f"Give the {name} as a number.") from None


def _page(visit: Visit, model_id: str, problem: Exception | None = None) -> Response:
    with visit.backend.reading() as db:
        release, comparison = releases.read(db, model_id), comparisons.latest(db, model_id)
    return page(
        visit.request,
        "model.html",
        problem,
        release=release,
        comparison=comparison,
        threshold=release.threshold or DEFAULT_THRESHOLD,
        thresholds=(releases.MIN_THRESHOLD, releases.MAX_THRESHOLD),
        counts=(comparisons.DEFAULT_COUNT, comparisons.MAX_COUNT),
    )
