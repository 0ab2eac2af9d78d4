"""Lists of screenings: filtered, and paged by a cursor that new arrivals do not shift."""

import base64
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, BeforeValidator, ConfigDict, Field, TypeAdapter, WithJsonSchema
from sqlalchemy import ColumnElement, Select, select, tuple_
from sqlalchemy.orm import Session

from app.core import audit, releases, screenings
from app.core.access import Caller
from app.core.documents import Page
from app.core.tables.screenings import ScreeningRow
from app.core.text import one_line
from app.records.record import Record
from facescreen.documents import Screening, Status
from models.result import Plain
from models.subject import InvalidField

MAX_PAGE = 200
MAX_EXPORTED = 10_000

_CURSOR = TypeAdapter(tuple[screenings.Urgency, AwareDatetime, str])
# Times outside these years overflow when they change zone, and no screening has one.
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)

_MOMENT = "An ISO 8601 date or time, such as 2026-01-31. In UTC, unless it names a zone."

# Left to itself, pydantic would read 20260131 as seconds since 1970.
Moment = Annotated[
    datetime,
    BeforeValidator(lambda given: datetime.fromisoformat(given) if isinstance(given, str) else given),
    WithJsonSchema({"type": "string"}),
]


class Filter(Plain):
    # A misspelt filter would list other patients as if they matched.
    model_config = ConfigDict(extra="forbid")

    status: Status | None = None
    flagged: bool | None = None
    reviewed: bool | None = None
    patient_ref: str | None = Field(default=None, description="The whole reference, in any letter case.")
    search: str | None = Field(default=None, description="Part of a patient reference, or a screening's id.")
    created_from: Moment | None = Field(default=None, description=_MOMENT)
    created_before: Moment | None = Field(default=None, description=_MOMENT)
    order: Literal["newest", "worklist"] = Field(
        default="newest", description="`worklist` puts unreviewed first, and flagged first among them."
    )


class Query(Filter):
    cursor: str | None = None
    limit: int = Field(default=50, ge=1, le=MAX_PAGE)


def page(db: Session, caller: Caller, query: Query) -> Page:
    rows = db.scalars(_from_cursor(caller, query).limit(query.limit + 1)).all()
    items = screenings.describe_each(db, rows[: query.limit])
    audit.record_each(db, caller, "listed", [item.id for item in items])
    return Page(items=items, next_cursor=_cursor(rows[query.limit - 1]) if len(rows) > query.limit else None)


def outline(db: Session, caller: Caller, query: Query) -> list[tuple[str, Status, datetime | None]]:
    """Return the id, status and review time of each row of a page. That leaves no trail: it shows no one."""
    columns = (ScreeningRow.id, ScreeningRow.status, ScreeningRow.reviewed_at)
    rows = db.execute(_from_cursor(caller, query).with_only_columns(*columns).limit(query.limit))
    return [(id, status, reviewed_at) for id, status, reviewed_at in rows]


def history(db: Session, caller: Caller, screening: Screening) -> list[Screening]:
    """Return the same patient's earlier screenings, newest first."""
    if screening.patient_ref is None:
        return []
    earlier = Query(patient_ref=screening.patient_ref, created_before=screening.created_at, limit=MAX_PAGE)
    return page(db, caller, earlier).items


def records(db: Session, caller: Caller, wanted: Filter) -> list[Record]:
    """Return every screening that passes the filter, for export. A list is never cut short silently."""
    statement = _selection(caller, wanted)
    if db.scalar(statement.with_only_columns(ScreeningRow.id).offset(MAX_EXPORTED).limit(1)):
        raise InvalidField("created_from", f"More than {MAX_EXPORTED} screenings match. Narrow the list.")
    found = screenings.describe_each(db, db.scalars(statement).all())
    manifests = {id: releases.manifest(db, id) for id in {screening.model.id for screening in found}}
    audit.record_each(db, caller, "exported", [screening.id for screening in found], "screenings.csv")
    return [Record.of(screening, manifests[screening.model.id]) for screening in found]


def _from_cursor(caller: Caller, query: Query) -> Select[ScreeningRow]:
    statement = _selection(caller, query)
    return statement.where(_after(query.cursor, query.order)) if query.cursor else statement


def _selection(caller: Caller, wanted: Filter) -> Select[ScreeningRow]:
    statement = select(ScreeningRow).where(screenings.visible_to(caller), *_conditions(wanted))
    if wanted.order == "worklist":
        # One patient's few rows are quicker to sort. Adding 0 keeps SQLite from walking the worklist's index.
        urgency = ScreeningRow.urgency if wanted.patient_ref is None else ScreeningRow.urgency + 0
        statement = statement.order_by(urgency.desc())
    return statement.order_by(ScreeningRow.created_at.desc(), ScreeningRow.id.desc())


def _conditions(wanted: Filter) -> list[ColumnElement[bool]]:
    row, conditions = ScreeningRow, []
    if wanted.status:
        conditions.append(row.status == wanted.status)
    if wanted.flagged is not None:
        conditions.append(row.flagged == wanted.flagged)
    if wanted.reviewed is not None:
        conditions.append(row.reviewed_at.is_not(None) if wanted.reviewed else row.reviewed_at.is_(None))
    if wanted.reviewed and wanted.order == "worklist":
        # True of every reviewed screening. Saying so lets the index skip those that are not.
        conditions.append(row.urgency == screenings.Urgency.SETTLED)
    if wanted.patient_ref is not None:
        # A blank reference matches no one. Ignoring it would pass off other patients as this one.
        conditions.append(row.patient_key == (one_line("patient_ref", wanted.patient_ref) or "").casefold())
    if search := (one_line("search", wanted.search) or "").casefold():
        conditions.append(row.patient_key.contains(search, autoescape=True) | (row.id == search))
    if wanted.created_from:
        conditions.append(row.created_at >= _instant(wanted.created_from))
    if wanted.created_before:
        conditions.append(row.created_at < _instant(wanted.created_before))
    return conditions


def _instant(time: datetime) -> datetime:
    return min(max(time if time.tzinfo else time.replace(tzinfo=UTC), _EARLIEST), _LATEST)


def _cursor(row: ScreeningRow) -> str:
    place = (screenings.Urgency(row.urgency), row.created_at, row.id)
    return base64.urlsafe_b64encode(_CURSOR.dump_json(place)).decode()


def _after(cursor: str, order: str) -> ColumnElement[bool]:
    try:
        urgency, created_at, last_id = _CURSOR.validate_json(base64.urlsafe_b64decode(cursor))
    except ValueError:
        raise InvalidField("cursor", "Give the `next_cursor` of the page before, unchanged.") from None
    place = (_instant(created_at), one_line("cursor", last_id))
    if order == "worklist":
        return tuple_(ScreeningRow.urgency, ScreeningRow.created_at, ScreeningRow.id) < (int(urgency), *place)
    return tuple_(ScreeningRow.created_at, ScreeningRow.id) < place
