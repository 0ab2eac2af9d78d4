"""Sending a new scan from the browser."""

from fastapi import Response
from fastapi.responses import JSONResponse

from app.core import intake, releases, screenings
from app.core.submission import read_submission
from app.pages.forms import Uploaded
from app.pages.rendering import page, page_router
from app.pages.visit import Clinician
from models.result import MAX_SCAN_BYTES

router = page_router()


@router.get("/upload")
def form(visit: Clinician, after: str | None = None) -> Response:
    """`after` names a screening whose patient fills in the form, so that no address holds a patient."""
    with visit.backend.transaction() as db:
        active = releases.active(db)
        earlier = screenings.read(db, visit.caller, after) if after else None
    return page(visit.request, "upload.html", active=active, earlier=earlier, max_bytes=MAX_SCAN_BYTES)


@router.post("/upload")
def submit(visit: Clinician, upload: Uploaded) -> Response:
    name, scan = upload.file("scan")
    landmarks = upload.file("landmarks")[1] if "landmarks" in upload.files else None
    submission = read_submission(scan, name, upload.fields, landmarks)
    with visit.backend.transaction() as db:
        screening = intake.submit(db, visit.caller, submission)
    return JSONResponse({"location": f"/screenings/{screening.id}"}, 202)
