"""A list of screenings as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable

from app.records.record import Record

COLUMNS = (
    "id", "created_at", "patient_ref", "age", "sex", "status", "score", "percentile", "threshold", "flagged",
    "top_region", "coverage", "advice", "refusal", "suggested_terms", "accepted_terms", "decision",
    "reviewer", "reviewed_at", "note", "model", "reference", "software_version",
)  # fmt: skip
# A spreadsheet runs a cell that starts with = + - or @, or their full-width forms (OWASP, "CSV Injection").
# Where the locale's separator is not a comma, a cell also starts after a semicolon, a tab or a line end.
FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-=+@－＝＋＠])""")


def screenings_csv(records: Iterable[Record]) -> bytes:
    """Return UTF-8 with a byte-order mark, without which Excel garbles other scripts."""
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    for record in records:
        writer.writerow(
            {name: _inert(value) if isinstance(value, str) else value for name, value in _row(record)}
        )
    return text.getvalue().encode("utf-8-sig")


def _row(record: Record) -> Iterable[tuple[str, str | float | None]]:
    row: dict[str, str | float | None] = {
        "id": record.id,
        "created_at": record.created_at.isoformat(timespec="seconds"),
        "patient_ref": record.patient_ref,
        "age": record.age,
        "sex": record.sex,
        "status": record.status,
        "refusal": record.refusal.code if record.refusal else None,
        "model": record.manifest.id,
        "reference": record.manifest.reference,
        "software_version": record.software_version,
    }
    if result := record.result:
        row |= {
            "score": result.outlier.score,
            "percentile": result.outlier.percentile,
            "threshold": result.outlier.threshold,
            "flagged": "true" if result.outlier.flagged else "false",
            "top_region": result.regions[0].name if result.regions else None,
            "coverage": result.quality.coverage,
            "advice": " ".join(advice.code for advice in result.quality.advice),
            "suggested_terms": " ".join(finding.id for finding in result.findings),
            "accepted_terms": " ".join(finding.id for finding in record.findings("accepted")),
        }
    if review := record.review:
        row |= {
            "decision": review.decision,
            "reviewer": review.reviewer,
            "reviewed_at": review.reviewed_at.isoformat(timespec="seconds"),
            "note": review.note,
        }
    return row.items()


def _inert(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet could take what follows for a formula."""
    return FORMULA.sub("'", text)
