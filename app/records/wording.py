"""The plain words that the site, the PDF and the FHIR report share, so that they never disagree."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import ROUND_FLOOR, Decimal

from app.records.record import Record, Verdict, measured_only
from facescreen.documents import Decision, Screening
from models.anatomy import listed, region_words
from models.anthropometry.glossary import DEFINITIONS
from models.result import SCORERS as SCORERS
from models.result import (
    Advice,
    Measurement,
    ModelManifest,
    Outlier,
    Quality,
    Quantity,
    Region,
    Result,
    Sex,
    Units,
)

SIMULATED_NOTICE = "Not for clinical decisions: this model's reference population is simulated."
DECISIONS: dict[Decision, str] = {"refer": "Refer", "no_referral": "No referral", "rescan": "Rescan"}
DECIDED: dict[Decision, str] = {
    "refer": "A clinician has decided on a referral.",
    "no_referral": "A clinician has decided against a referral.",
}
VERDICTS: dict[Verdict, str] = {
    "accepted": "accepted by the clinician",
    "present": "recorded as present by the clinician",
    "absent": "recorded as absent by the clinician",
    "suggested": "not yet confirmed",
    "rejected": "rejected by the clinician",
}
PLACED_MARK = "†"
RELATIVE_Z = "“z for size” is the z-score of a length taken in proportion to the size of the face."
UNITS: dict[Units, str] = {"mm": "millimetres", "cm": "centimetres", "m": "metres", "in": "inches"}
SYMBOLS = {"mm": " mm", "deg": "°"}
# Growth charts conventionally mark what lies beyond 2 SD.
NOTABLE_Z = 2.0
# With nine regions an even share is 11%. Twice that is worth naming in the first sentence.
LEADING_SHARE = 0.22
# A change in one feature, such as wide-set eyes, seldom moves the overall size this far.
STRIKING_SIZE_Z = 3.0
# More than this would make a table of the sentence.
MEASUREMENTS_NAMED = 3
# Below this, a tenth of a year is too coarse: 1.46 would read as 1.5, which the starter covers.
INFANCY_YEARS = 1.5
DAYS_PER_YEAR = 365.25
# A few thousand held-out controls cannot rank a face more finely than this.
FINEST_PERCENTILE = Decimal("0.1")


@dataclass(frozen=True)
class Summary:
    """What was found, and what that means."""

    headline: str
    meaning: str

    def __str__(self) -> str:
        return f"{self.headline} {self.meaning}"


def summary(record: Record) -> Summary:
    if record.superseded_by:
        return Summary(
            "This result is superseded. Do not act on it.",
            f"The scan was screened again, and screening {record.superseded_by} replaces this one.",
        )
    if record.result:
        return _scored(record.result, record)
    if record.refusal and measured_only(record):
        return Summary(
            "This face was measured but not scored, so nothing here says whether it is unusual.",
            record.refusal.message,
        )
    if record.refusal:
        return Summary(
            "This scan could not be scored, so it says nothing about the patient.", record.refusal.message
        )
    if record.status == "failed":
        return Summary(
            "This screening failed, so it says nothing about the patient.",
            "The service could not finish it. Try again, and tell your administrator if it fails twice.",
        )
    return Summary("This scan is being screened.", "There is no result yet.")


def outcome(screening: Screening) -> str:
    """Return the word or two by which a list knows a screening."""
    result = screening.result
    if screening.superseded_by:
        return "Superseded"
    if result and result.outlier.flagged:
        return "Flagged"
    if result and result.quality.possible_sign:
        return "Possible sign"
    if screening.flag_removed and not screening.review:
        return "Flag removed"
    if result:
        return "Not flagged"
    return "Measured only" if measured_only(screening) else screening.status.capitalize()


def _scored(result: Result, record: Record) -> Summary:
    if record.awaits_rescan:
        return Summary(
            "A clinician asked for a new scan. Do not rely on this result.",
            "It is not a diagnosis, and it excludes nothing.",
        )
    peers, sign = _peers(record.age, record.sex), result.quality.possible_sign
    decided = DECIDED[record.review.decision] if record.review else None
    if result.outlier.flagged:
        return Summary(
            f"This face is unusual for {peers}{_how_unusual(result)}.",
            f"{decided or 'Consider a referral to clinical genetics.'} This is not a diagnosis: "
            "a flag is often false, and a low score excludes nothing.",
        )
    caution = "This is not a diagnosis, and a low score excludes nothing"
    if sign:
        return Summary(
            f"There is a possible sign on the {listed(sign.places or ['face'])}.",
            f"{decided or 'Look at the patient there, and consider a referral if it is real.'} "
            f"The score alone is not flagged for {peers}. {caution}.",
        )
    return Summary(
        _unflagged(result, peers),
        f"{decided} {caution}." if decided else f"{caution}: refer if there is any other reason for concern.",
    )


def cautions(result: Result) -> list[Advice]:
    """Return the reasons to doubt a result. That a group was ignored is for `reference_group` to say."""
    return [each for each in result.quality.advice if each.code != "group_ignored"]


def _unflagged(result: Result, peers: str) -> str:
    if _unusual_shape(result):
        return f"This face is not flagged for {peers}, but with size removed its shape is unusual."
    if result.shape and (size := _size_word(result, NOTABLE_Z)):
        return f"This face is not flagged for {peers}: it is {size} for age, of usual shape."
    if result.findings:
        features = "one feature stands" if len(result.findings) == 1 else "some features stand"
        return f"As a whole this face is within the usual range for {peers}, though {features} out."
    return f"This face is within the usual range for {peers}."


def _how_unusual(result: Result) -> str:
    if _usual_shape(result) and (size := _size_word(result, NOTABLE_Z)):
        return f": it is {size} for age, of usual shape"
    # No one region can say that the whole face is small.
    size, leading = _size_word(result, STRIKING_SIZE_Z), leading_regions(result)
    if size and not leading and _unusual_shape(result):
        return f", both in its {size} size and in its shape"
    parts = [*([f"its {size} size"] if size else []), *([f"the {' and '.join(leading)}"] if leading else [])]
    return f", most of all in {' and in '.join(parts)}" if parts else ""


def _usual_shape(result: Result) -> bool:
    return result.shape is not None and not _unusual_shape(result) and not result.quality.possible_sign


def _unusual_shape(result: Result) -> bool:
    return result.shape is not None and result.shape.percentile >= result.outlier.threshold


def _size_word(result: Result, from_z: float) -> str | None:
    """Results of version 0.1.0 have the size only among their measurements."""
    measured = next((each.z for each in result.measurements if each.id == "overall_size"), 0.0)
    z = result.size.z if result.size else measured
    return None if abs(z) < from_z else "large" if z > 0 else "small"


def leading_regions(result: Result) -> list[str]:
    """Return up to two regions that carry much of the score. A right and a left one are named as a pair."""
    names = [region_words(region.name) for region in result.regions[:2] if region.share >= LEADING_SHARE]
    parts = [name.rpartition(" ")[2] for name in names]
    return [f"{parts[0]}s"] if len(set(parts)) < len(parts) else names


def _peers(age_years: float, sex: Sex) -> str:
    who = "a person" if sex == "unknown" else f"a {sex}"
    return f"{who} aged {age_in_words(age_years).removesuffix(' years')}"


def limits(manifest: ModelManifest, threshold: float) -> list[str]:
    """Return what every reader of a result must know of the model that made it."""
    kind = "simulated" if manifest.reference == "simulated" else "a real cohort"
    ages = f"{age(manifest.min_age)} to {age(manifest.max_age)}"
    return [
        f"The reference population is {kind} and covers ages {ages}. "
        f"Its ancestry: {manifest.card.ancestry.rstrip('.')}.",
        *filter(None, [lacking_norms(manifest)]),
        "Other ancestry, facial surgery or trauma can raise the score.",
        "The ears and the skull are not assessed.",
        f"The threshold flags about {100 - threshold:g} in 100 unaffected people, "
        "so most flags in screening are false.",
        "FaceScreen has not been clinically validated.",
    ]


def lacking_norms(manifest: ModelManifest) -> str | None:
    """A model keeps the measurements of the version that trained it, and an upgrade leaves it active."""
    if count := len(DEFINITIONS.keys() - {curve.measurement for curve in manifest.growth}):
        return f"This model predates {count} of the measurements, so it suggests no term that rests on them."
    return None


def provenance(record: Record) -> str:
    return (
        f"Model {record.manifest.id} ({record.manifest.reference} reference), "
        f"FaceScreen {record.software_version}"
    )


def standing(outlier: Outlier) -> str:
    """Return the percentile against the threshold, as a sentence."""
    side = "at or above" if outlier.flagged else "below"
    return (
        f"Percentile {percentile(outlier.percentile)} among unaffected people of this age and sex, "
        f"{side} the threshold of {outlier.threshold:g}."
    )


def size_and_shape(result: Result) -> str | None:
    sentences = []
    if result.size:
        word = _size_word(result, NOTABLE_Z)
        sentences.append(f"Size: {signed(result.size.z)} SD{f', {word} for age' if word else ''}.")
    if shape := result.shape:
        sentences.append(
            f"Shape, with size removed: {signed(shape.score)} SD, percentile {percentile(shape.percentile)}."
        )
    return " ".join(sentences) or None


def reference_group(record: Record) -> str | None:
    """Return which group's mean face the result rests on, or that the group given was ignored."""
    if not record.result:
        return None
    if not (used := record.result.group):
        return record.group and f"The group “{record.group}” was ignored: this model has no groups."
    if record.group:
        return f"Compared with the reference for the group “{used}”."
    return (
        "No group was given, so the face was compared with each group's reference. "
        f"The least extreme result stands, which is that for “{used}”."
    )


def corrections(record: Record) -> list[str]:
    """Return what people have changed, or stated of the scan, that bears on this result."""
    regions = record.leave_out and listed([region_words(name) for name in record.leave_out])
    said = {
        "A correction removed a flag: an earlier result of this scan was flagged.": record.flag_removed,
        f"Amended on {moment(record.amended_at or record.created_at)}.": record.amended_at,
        f"Left out on request: {regions}.": record.leave_out,
        "A clinician marked areas of the scan as real or as not skin.": record.painted,
        "The scan was stated to be mirrored, and was reflected back.": record.mirrored,
    }
    return [sentence for sentence, holds in said.items() if holds]


def quality(result: Result) -> str:
    """Return how much of the face was assessed, and how well the template fitted it."""
    scan = result.quality
    left_out = ", ".join(region_words(name) for name in scan.not_assessed)
    return (
        f"{coverage(scan):g}% of the face was assessed. "
        + (f"Partly or wholly left out: {left_out}. " if left_out else "")
        + f"The fit lies {scan.residual_mm:.2f} mm from the scan, which was read in {UNITS[scan.units]}."
    )


def coverage(scan: Quality) -> float:
    """Return the percentage assessed, rounded down, so that only a whole face reads as 100%."""
    ceiling = 100 - FINEST_PERCENTILE if scan.not_assessed or scan.possible_sign else Decimal(100)
    shown = (100 * Decimal(str(scan.coverage))).quantize(FINEST_PERCENTILE, ROUND_FLOOR)
    return float(min(shown, ceiling))


def no_terms(record: Record) -> str:
    """Return why no term is suggested, in words that the table of measurements bears out."""
    if not record.result:
        return "No term is suggested without a score."
    far = [each for each in most_unusual_first(record.result.measurements) if is_notable(each)]
    if not far:
        return "No term is suggested."
    named = [f"{each.name} ({_z_words(each)})" for each in far[:MEASUREMENTS_NAMED]]
    more = [f"{len(far) - len(named)} more"] if len(far) > len(named) else []
    beyond = "; ".join(named + more)
    return f"No term is suggested. Beyond {NOTABLE_Z:g} SD, but meeting no term's rule: {beyond}."


def not_measured(record: Record) -> str | None:
    """Return the measurements that are missing because the surface under them was left out."""
    if not (record.result or measured_only(record)):
        return None
    names = {each.id: each.name for each in record.geometry.not_measured} if record.geometry else {}
    if record.result and not record.result.size:
        # Version 0.1.0 did not record them, so they are those of the model's that it does not give.
        given = {each.id for each in record.result.measurements}
        names = {each.measurement: each.measurement for each in record.manifest.growth} | names
        names = {id: name for id, name in names.items() if id not in given}
    if not names:
        return None
    terms = " No term that rests on these could be suggested." if record.result else ""
    return f"Not measured, because the surface there was left out: {'; '.join(names.values())}.{terms}"


def placed(record: Record) -> str | None:
    """Return the footnote to PLACED_MARK."""
    if not (record.geometry and record.geometry.placed and record.measurements()):
        return None
    return f"{PLACED_MARK} Rests on a landmark placed by the clinician: {', '.join(record.geometry.placed)}."


def definition(measurement: Quantity) -> str:
    return DEFINITIONS.get(measurement.id, "")


def share(region: Region) -> str:
    return f"{region.share:.0%} of the difference"


def region_title(region: Region) -> str:
    return region_words(region.name).capitalize()


def direction(region: Region) -> str:
    return f"{region.direction.rstrip('.')}."


def percentile(value: float) -> str:
    """Round down, so that a face just under the threshold never reads as on it."""
    shown = Decimal(str(value)).quantize(FINEST_PERCENTILE, ROUND_FLOOR)
    return str(min(shown, 100 - FINEST_PERCENTILE))


def age(years: float) -> str:
    return f"{round(years, 1):g}"


def age_in_words(years: float) -> str:
    """Return an infant's age in completed days, weeks or months, as a clinic says it."""
    if years >= INFANCY_YEARS:
        return f"{age(years)} years"
    # Stored ages have three decimals, and calendar months differ in length, so allow a day or two.
    days, months = round(DAYS_PER_YEAR * years), int(12 * years + 0.05)
    months = min(months, round(12 * INFANCY_YEARS) - 1)
    count, unit = (days, "day") if days < 14 else (days // 7, "week") if months < 3 else (months, "month")
    return f"{count} {unit}{'' if count == 1 else 's'}"


def signed(value: float) -> str:
    """Return one decimal with its sign, using a true minus."""
    return "0.0" if round(value, 1) == 0 else f"{value:+.1f}".replace("-", "−")


def amount(value: float, measurement: Quantity) -> str:
    return f"{value:z.1f}{SYMBOLS[measurement.unit]}".replace("-", "−")


def signed_amount(value: float, measurement: Quantity) -> str:
    return signed(value) + SYMBOLS[measurement.unit]


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def dated(screening: Screening) -> tuple[str, str]:
    """Return what the clinical date is the day of, and that day."""
    event = "Captured" if screening.capture_date else "Received" if screening.received_at else "Screened"
    return event, day(screening.clinical_date)


def moment(time: datetime) -> str:
    utc = time.astimezone(UTC)
    return f"{day(utc)}, {utc:%H:%M} UTC"


def most_unusual_first(measurements: list[Measurement]) -> list[Measurement]:
    return sorted(measurements, key=_furthest_z, reverse=True)


def is_notable(measurement: Measurement) -> bool:
    return _furthest_z(measurement) >= NOTABLE_Z


def _furthest_z(measurement: Measurement) -> float:
    """A small face may be wide-eyed only for its size."""
    return max(abs(measurement.z), abs(measurement.relative_z or 0))


def _z_words(measurement: Measurement) -> str:
    if (relative := measurement.relative_z) is not None and abs(relative) > abs(measurement.z):
        return f"z for size = {signed(relative)}"
    return f"z = {signed(measurement.z)}"
