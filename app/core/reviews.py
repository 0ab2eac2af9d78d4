"""A clinician's decision on a screening, and on each term it suggests."""

from collections.abc import Sequence

from sqlalchemy.orm import Session

from app.core import audit, screenings, text
from app.core.access import Caller
from app.core.errors import Conflict
from app.core.tables.base import now
from app.core.tables.screenings import ReviewRow
from facescreen.documents import Decision, Review, Screening
from models.subject import InvalidField


def record(
    db: Session,
    caller: Caller,
    screening_id: str,
    decision: Decision,
    note: str = "",
    accepted: Sequence[str] = (),
    rejected: Sequence[str] = (),
) -> Screening:
    """Add a review, which stands in place of any earlier one. The result is untouched."""
    caller.require("clinician")
    row = screenings.find(db, caller, screening_id, for_update=True)
    screening = screenings.describe(db, row)
    if not screening.finished:
        raise Conflict(f"This screening is still {screening.status}. Review it when it has ended.")
    _check_terms(screening, accepted, rejected)
    review = Review(
        decision=decision,
        note=text.note("note", note),
        accepted=sorted(set(accepted)),
        rejected=sorted(set(rejected)),
        reviewer=caller.name,
        reviewed_at=now(),
    )
    db.add(ReviewRow(screening_id=row.id, review=review.model_dump(mode="json")))
    row.reviewed_at, row.urgency = review.reviewed_at, screenings.Urgency.SETTLED
    audit.record(db, caller, "reviewed", row.id)
    return screening.model_copy(update={"review": review})


def _check_terms(screening: Screening, accepted: Sequence[str], rejected: Sequence[str]) -> None:
    suggested = [finding.id for finding in screening.result.findings] if screening.result else []
    for field, terms in (("accepted", accepted), ("rejected", rejected)):
        if not set(terms) <= set(suggested):
            raise InvalidField(
                field, f"Give only terms that were suggested: {', '.join(suggested) or 'none'}."
            )
    if both := sorted(set(accepted) & set(rejected)):
        raise InvalidField("rejected", f"{', '.join(both)} cannot be both accepted and rejected.")
