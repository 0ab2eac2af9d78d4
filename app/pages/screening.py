"""One screening: its page, and what a clinician can do with it."""

from collections.abc import Mapping

from fastapi import Response

from app.core import intake, lists, reviews, screenings
from app.pages.charts import growth_charts
from app.pages.forms import Fields
from app.pages.rendering import page, page_router, redirect
from app.pages.visit import Clinician, Visit
from app.records import wording
from models.subject import InvalidField

TEMPLATES = {"scored": "scored.html", "refused": "unscored.html", "failed": "unscored.html"}

router = page_router()


@router.get("/screenings/{screening_id}")
def show(visit: Clinician, screening_id: str) -> Response:
    return _page(visit, screening_id)


@router.post("/screenings/{screening_id}/review")
def review(visit: Clinician, screening_id: str, fields: Fields) -> Response:
    accepted, rejected = (_terms(fields, verdict) for verdict in ("accepted", "rejected"))
    decision = next((known for known in wording.DECISIONS if known == fields.get("decision")), None)
    try:
        if decision is None:
            raise InvalidField("decision", "Choose a decision: refer, no referral or rescan.")
        with visit.backend.transaction() as db:
            reviews.record(
                db, visit.caller, screening_id, decision, fields.get("note", ""), accepted, rejected
            )
    except InvalidField as error:
        return _page(visit, screening_id, error, fields)
    return redirect(f"/screenings/{screening_id}#decision")


@router.post("/screenings/{screening_id}/rescore")
def rescore(visit: Clinician, screening_id: str, fields: Fields) -> Response:
    landmarks = fields.get("landmarks", "").encode() or None
    try:
        with visit.backend.transaction() as db:
            again = intake.rescore(db, visit.caller, screening_id, fields, landmarks)
    except InvalidField as error:
        return _page(visit, screening_id, error, fields)
    return redirect(f"/screenings/{again.id}")


@router.post("/screenings/{screening_id}/erase")
def erase(visit: Clinician, screening_id: str, fields: Fields) -> Response:
    if not fields.get("confirmed"):
        raise InvalidField("confirmed", "Nothing was erased. Tick the box to confirm.")
    with visit.backend.transaction() as db:
        screenings.erase(db, visit.caller, screening_id)
    return redirect("/")


def _terms(fields: Mapping[str, str], verdict: str) -> list[str]:
    return [name[5:] for name, value in fields.items() if name.startswith("term-") and value == verdict]


def _page(
    visit: Visit, screening_id: str, problem: Exception | None = None, typed: Mapping[str, str] | None = None
) -> Response:
    """Render the page. After a refused form, `typed` fills it in again."""
    with visit.backend.transaction() as db:
        screening = screenings.read(db, visit.caller, screening_id)
        record = screenings.record(db, screening)
        history = lists.history(db, visit.caller, screening) if screening.finished else []
        rescorings = screenings.rescorings(db, visit.caller, screening)
    return page(
        visit.request,
        TEMPLATES.get(screening.status, "waiting.html"),
        problem,
        screening=screening,
        record=record,
        history=history,
        rescorings=rescorings,
        charts=growth_charts(screening, history, record.manifest),
        typed=typed or {},
    )
