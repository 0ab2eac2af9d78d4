"""Sending a new scan from the browser."""

from fastapi import Response
from fastapi.responses import JSONResponse

from app.core import intake, releases
from app.core.submission import read_submission
from app.pages.forms import Uploaded
from app.pages.rendering import page, page_router
from app.pages.visit import Clinician
from models.result import MAX_SCAN_BYTES

router = page_router()


@router.get("/upload")
def form(visit: Clinician, patient_ref: str = "") -> Response:
    with visit.backend.reading() as db:
        active = releases.active(db)
    return page(
        visit.request, "upload.html", active=active, patient_ref=patient_ref, max_bytes=MAX_SCAN_BYTES
    )


@router.post("/upload")
def submit(visit: Clinician, upload: Uploaded) -> Response:
    name, scan = upload.file("scan")
    landmarks = upload.file("landmarks")[1] if "landmarks" in upload.files else None
    submission = read_submission(scan, name, upload.fields, landmarks)
    with visit.backend.transaction() as db:
        screening = intake.submit(db, visit.caller, submission)
    return JSONResponse({"location": f"/screenings/{screening.id}"}, 202)
