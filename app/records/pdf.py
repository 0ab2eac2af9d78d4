"""A screening as a PDF of one or two pages, made with no GPU, browser or system library."""

from collections.abc import Mapping
from dataclasses import replace
from io import BytesIO

from app.records import wording
from app.records.record import Record
from app.records.sheet import (
    ACCENT,
    BODY,
    FAINT,
    FLAG,
    FLAG_WASH,
    INK,
    MUTED,
    SMALL,
    STRONG,
    WASH,
    Sheet,
    Style,
)
from models.result import Measurement, Outlier, Result

PICTURES = ("front.png", "side.png", "fit.png")
MAX_PAGES = 2
# A long note or many terms can overflow two pages. Smaller type is tried before anything would be cut.
ZOOMS = (1.0, 0.88, 0.76, 0.64, 0.56)
# The footer has one line for the patient reference. The first page has it whole.
FOOTER_CHARACTERS = 40
REGIONS_SHOWN = 3
VIEW_WIDTH_MM = 57
# The z-score strip in the table of measurements ends here, and values beyond it sit on its end.
STRIP_Z = 5.0
STRIP_WIDTH_MM = 40


def report_pdf(record: Record, files: Mapping[str, bytes]) -> bytes:
    """Return the report of a finished screening, with those of PICTURES that are in `files`."""
    for zoom in ZOOMS:
        sheet = _typeset(record, files, zoom)
        if sheet.pages_count <= MAX_PAGES:
            break
    return bytes(sheet.output())


def _typeset(record: Record, files: Mapping[str, bytes], zoom: float) -> Sheet:
    reference = record.patient_ref or ""
    cut = "…" if len(reference) > FOOTER_CHARACTERS else ""
    patient = f". Patient {reference[:FOOTER_CHARACTERS]}{cut}" if reference else ""
    sheet = Sheet([f"Screening {record.id}{patient}", wording.provenance(record)], zoom)
    sheet.set_title("Facial shape screening")
    sheet.set_creator(f"FaceScreen {record.software_version}")
    sheet.set_lang("en")
    if record.simulated:
        sheet.banner(wording.SIMULATED_NOTICE)
    _patient(sheet, record)
    _summary(sheet, record)
    if record.result:
        _scored(sheet, record, record.result, files)
        return sheet
    if "fit.png" in files:
        sheet.image(BytesIO(files["fit.png"]), w=sheet.epw, h=90, keep_aspect_ratio=True, alt_text="The scan")
    if record.refusal:
        sheet.paragraph(f"Refusal code: {record.refusal.code}", FAINT)
    _decision(sheet, record)
    return sheet


def _patient(sheet: Sheet, record: Record) -> None:
    sheet.paragraph("Facial shape screening", Style(17, bold=True), after_mm=2)
    facts = [
        ("Patient", record.patient_ref or "Not given", 62),
        ("Age", f"{wording.age(record.age)} years", 20),
        ("Sex", record.sex.capitalize(), 19),
        ("Screened", wording.moment(record.created_at), 40),
        *([("Clinic", record.clinic, 37)] if record.clinic else []),
    ]
    top, bottom, offset = sheet.y, sheet.y, 0
    for label, value, width in facts:
        sheet.set_y(top)
        with sheet.column(offset, width - 2):
            sheet.paragraph(label, FAINT, after_mm=0)
            sheet.paragraph(value, STRONG, after_mm=2.5)
        bottom, offset = max(bottom, sheet.y), offset + width
    sheet.set_y(bottom)
    sheet.rule()
    sheet.gap(4)


def _summary(sheet: Sheet, record: Record) -> None:
    summary = wording.summary(record)
    flagged = record.result is not None and record.result.outlier.flagged
    sheet.paragraph(summary.headline, Style(13.5, bold=True, colour=FLAG if flagged else INK), after_mm=1)
    sheet.paragraph(summary.meaning, Style(10.5), after_mm=3)


def _scored(sheet: Sheet, record: Record, result: Result, files: Mapping[str, bytes]) -> None:
    for advice in result.quality.advice:
        sheet.banner(advice.message)
    _gauge(sheet, result.outlier)
    _views(sheet, result, files)
    _terms(sheet, record)
    _decision(sheet, record)
    sheet.heading("Limits")
    sheet.bullets(wording.limits(record.manifest, result.outlier.threshold))
    if result.measurements:
        _measurements(sheet, result.measurements)


def _gauge(sheet: Sheet, outlier: Outlier) -> None:
    sheet.paragraph(f"{wording.standing(outlier)} Score {wording.signed(outlier.score)} SD.", after_mm=2)
    left, top, per_point = sheet.l_margin, sheet.y, sheet.epw / 100
    threshold = left + outlier.threshold * per_point
    sheet.box(left, top, sheet.epw, 2.4, WASH)
    sheet.box(threshold, top, left + sheet.epw - threshold, 2.4, FLAG_WASH)
    sheet.box(threshold - 0.15, top - 0.8, 0.3, 4, MUTED)
    sheet.dot(left + outlier.percentile * per_point, top + 1.2, 1.9, FLAG if outlier.flagged else ACCENT)
    sheet.use(FAINT)
    label = f"Threshold {outlier.threshold:g}"
    sheet.text(left, top + 6.8, "0")
    sheet.text(max(left + 4, threshold - sheet.get_string_width(label)), top + 6.8, label)
    sheet.set_y(top + 10)


def _views(sheet: Sheet, result: Result, files: Mapping[str, bytes]) -> None:
    """Set the front and side views beside the leading regions."""
    top, bottom, offset = sheet.y, sheet.y, 0.0
    for view in ("front", "side"):
        if picture := files.get(f"{view}.png"):
            width = VIEW_WIDTH_MM * sheet.zoom
            placed = sheet.image(
                BytesIO(picture), sheet.l_margin + offset, top, width, alt_text=f"{view} view"
            )
            bottom, offset = top + placed.rendered_height, offset + width + 2
    offset += 3 if offset else 0
    with sheet.column(offset, sheet.epw - offset):
        sheet.heading("Where it differs most")
        for region in result.regions[:REGIONS_SHOWN]:
            sheet.paragraph(f"{wording.region_title(region)}: {region.share:.0%} of the score", STRONG, 0)
            sheet.paragraph(wording.direction(region), SMALL)
        if not result.outlier.flagged:
            sheet.paragraph("Every face differs somewhere from the expected one.", FAINT)
        sheet.heading("Scan quality")
        sheet.paragraph(wording.quality(result), SMALL)
    sheet.set_y(max(bottom, sheet.y))


def _terms(sheet: Sheet, record: Record) -> None:
    sheet.heading("Suggested phenotype terms")
    findings = record.findings("accepted") + record.findings("suggested") + record.findings("rejected")
    if not findings:
        sheet.paragraph(wording.NO_TERMS)
    for finding in findings:
        verdict = record.verdict(finding)
        state = "not yet confirmed" if verdict == "suggested" else f"{verdict} by the clinician"
        style = replace(STRONG, colour=MUTED if verdict == "rejected" else INK)
        sheet.paragraph(f"{finding.label} ({finding.id}): {state}", style, after_mm=0)
        sheet.paragraph(finding.evidence, FAINT, after_mm=1.2)


def _decision(sheet: Sheet, record: Record) -> None:
    sheet.heading("Decision")
    if not (review := record.review):
        sheet.paragraph("Preliminary: no clinician has reviewed this screening yet.")
        return
    decision = wording.DECISIONS[review.decision]
    sheet.paragraph(
        f"{decision}. Recorded on {wording.moment(review.reviewed_at)} by {review.reviewer}", STRONG, 0.5
    )
    if review.note:
        sheet.paragraph(review.note, BODY)


def _measurements(sheet: Sheet, measurements: list[Measurement]) -> None:
    if sheet.page_no() == 1 and sheet.zoom == ZOOMS[0]:  # Keep the table in one piece while there is room.
        sheet.add_page()
    sheet.heading("Measurements")
    sheet.paragraph(
        "Against the model's reference. Left and right are the patient's own. "
        f"The grey band spans ±{wording.NOTABLE_Z:g} SD; most people have a measurement or two outside it.",
        FAINT,
    )
    _row(sheet, ("Measurement", "Value", "Expected", "SD", "z"), FAINT)
    for one in measurements:
        notable = abs(one.z) >= wording.NOTABLE_Z
        amounts = (wording.amount(value, one) for value in (one.value, one.expected, one.sd))
        height = _row(sheet, (one.name, *amounts, wording.signed(one.z)), replace(SMALL, bold=notable))
        _strip(sheet, one.z, sheet.y - height / 2, FLAG if notable else ACCENT)


def _row(sheet: Sheet, cells: tuple[str, ...], style: Style) -> float:
    """Set one row of the table of measurements, and return its height."""
    height = 1.4 * sheet.use(style)
    for text, width, align in zip(cells, (66, 19, 19, 16, 13), "LRRRR", strict=True):
        sheet.cell(width, height, sheet.drawable(text), align=align)
    sheet.ln(height)
    sheet.rule()
    return height


def _strip(sheet: Sheet, z: float, y: float, colour: str) -> None:
    centre, per_sd = sheet.w - sheet.r_margin - 1 - STRIP_WIDTH_MM / 2, STRIP_WIDTH_MM / (2 * STRIP_Z)
    sheet.box(centre - wording.NOTABLE_Z * per_sd, y - 1.1, 2 * wording.NOTABLE_Z * per_sd, 2.2, WASH)
    sheet.box(centre - 0.08, y - 1.1, 0.16, 2.2, MUTED)
    sheet.dot(centre + max(-STRIP_Z, min(STRIP_Z, z)) * per_sd, y, 0.95, colour)
