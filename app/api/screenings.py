"""Submitting, reading, reviewing and erasing screenings."""

import threading
from typing import Annotated, Any

from fastapi import Depends, File, Header, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from app.api.forms import RescoreForm, ScreeningForm, no_field_twice
from app.api.guard import Body, TheBackend, TheCaller, router_for
from app.api.problems import documented
from app.api.waiting import Prefer, awaited
from app.core import intake, lists, reviews, screenings
from app.core.documents import Page
from app.core.submission import read_submission
from facescreen.documents import Decision, Screening

senders = router_for("clinic", "clinician", tag="Screenings", uploads=True)
readers = router_for("clinic", "clinician", tag="Screenings")
clinicians = router_for("clinician", tag="Screenings")

# A scan is held in memory while it is compressed and stored. This bounds how many are.
_STORING = threading.Semaphore(4)

IdempotencyKey = Annotated[
    str, Header(description="A retry with the same key and content gets the same screening.")
]
_LOCATION = {"Location": {"description": "Where to read the screening.", "schema": {"type": "string"}}}
_ACCEPTED: dict[int | str, dict[str, Any]] = documented(429) | {
    200: {"description": "It ended within the wait.", "model": Screening, "headers": _LOCATION},
    202: {"description": "It is stored, and will end exactly once.", "headers": _LOCATION},
}


class NewReview(Body):
    decision: Decision
    note: str = ""
    accepted: list[str] = Field(default=[], description="The ids of suggested terms to accept.")
    rejected: list[str] = Field(default=[], description="The ids of suggested terms to reject.")


@senders.post("/screenings", status_code=202, responses=_ACCEPTED, dependencies=[Depends(no_field_twice)])
async def submit_screening(
    backend: TheBackend,
    caller: TheCaller,
    form: Annotated[ScreeningForm, File()],
    response: Response,
    idempotency_key: IdempotencyKey = "",
    prefer: Prefer = "",
) -> Screening:
    """Send a scan with the sex, and either the age or the dates of birth and capture."""

    def store() -> Screening:
        with _STORING:
            scan, name = form.scan.file.read(), form.scan.filename or ""
            submission = read_submission(scan, name, form.fields(), form.landmark_bytes())
            with backend.transaction() as db:
                return intake.submit(db, caller, submission, idempotency_key)

    screening = await run_in_threadpool(store)
    return _accepted(await awaited(backend, caller, screening, prefer, response), response)


@senders.post(
    "/screenings/{screening_id}/rescore",
    status_code=202,
    responses=_ACCEPTED | documented(409),
    dependencies=[Depends(no_field_twice)],
    openapi_extra={"requestBody": {"required": False}},
)
async def rescore_screening(
    backend: TheBackend,
    caller: TheCaller,
    screening_id: str,
    form: Annotated[RescoreForm, File()],
    response: Response,
    idempotency_key: IdempotencyKey = "",
    prefer: Prefer = "",
) -> Screening:
    """Screen the stored scan again with the active model, as a new screening. Fields left out stay."""

    def store() -> Screening:
        fields, landmarks = form.fields(), form.landmark_bytes()
        with backend.transaction() as db:
            return intake.rescore(db, caller, screening_id, fields, landmarks, idempotency_key)

    screening = await run_in_threadpool(store)
    return _accepted(await awaited(backend, caller, screening, prefer, response), response)


@readers.get("/screenings")
def list_screenings(backend: TheBackend, caller: TheCaller, query: Annotated[lists.Query, Query()]) -> Page:
    """List the clinic's screenings. With `patient_ref`, this is one patient's history."""
    with backend.transaction() as db:
        return lists.page(db, caller, query)


@readers.get("/screenings/{screening_id}")
async def read_screening(
    backend: TheBackend, caller: TheCaller, screening_id: str, response: Response, prefer: Prefer = ""
) -> Screening:
    """Read a screening's status and, once it has ended, its result, refusal or failure."""

    def read() -> Screening:
        with backend.transaction() as db:
            return screenings.read(db, caller, screening_id)

    return await awaited(backend, caller, await run_in_threadpool(read), prefer, response)


@clinicians.post("/screenings/{screening_id}/review", responses=documented(409))
def review_screening(
    backend: TheBackend, caller: TheCaller, screening_id: str, review: NewReview
) -> Screening:
    """Record a decision, and accept or reject suggested terms. The latest review stands."""
    with backend.transaction() as db:
        return reviews.record(
            db, caller, screening_id, review.decision, review.note, review.accepted, review.rejected
        )


@clinicians.delete("/screenings/{screening_id}", status_code=204)
def erase_screening(backend: TheBackend, caller: TheCaller, screening_id: str) -> None:
    """Erase the scan and every screening of it, with their results, files and reviews."""
    with backend.transaction() as db:
        screenings.erase(db, caller, screening_id)


def _accepted(screening: Screening, response: Response) -> Screening:
    response.headers["Location"] = f"/v1/screenings/{screening.id}"
    if screening.finished and "Preference-Applied" in response.headers:
        response.status_code = 200
    return screening
