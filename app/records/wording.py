"""The plain words that the site, the PDF and the FHIR report share, so that they never disagree."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import ROUND_FLOOR, Decimal

from app.records.record import Record
from facescreen.documents import Decision
from models.result import SCORERS as SCORERS
from models.result import Measurement, ModelManifest, Outlier, Region, Result, Sex, Units

SIMULATED_NOTICE = "Not for clinical decisions: this model's reference population is simulated."
NO_TERMS = "No measurement is far enough from its expected value to suggest a term."
DECISIONS: dict[Decision, str] = {"refer": "Refer", "no_referral": "No referral", "rescan": "Rescan"}
UNITS: dict[Units, str] = {"mm": "millimetres", "cm": "centimetres", "m": "metres", "in": "inches"}
SIDES = {"r": "right", "l": "left"}
# Growth charts conventionally mark what lies beyond 2 SD.
NOTABLE_Z = 2.0
# With nine regions an even share is 11%. Twice that is worth naming in the first sentence.
LEADING_SHARE = 0.22
# A change in one feature, such as wide-set eyes, seldom moves the overall size this far.
STRIKING_SIZE_Z = 3.0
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
    if record.result:
        return _scored(record.result, record)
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


def _scored(result: Result, record: Record) -> Summary:
    peers = _peers(record.age, record.sex)
    if not result.outlier.flagged:
        return Summary(
            f"This face is within the usual range for {peers}.",
            "This is not a diagnosis, and a low score excludes nothing: "
            "refer if there is any other reason for concern.",
        )
    leading = leading_regions(result)
    parts = [*_striking_size(result), *([f"the {' and '.join(leading)}"] if leading else [])]
    where = f", most of all in {' and in '.join(parts)}" if parts else ""
    return Summary(
        f"This face is unusual for {peers}{where}.",
        "Consider a referral to clinical genetics. This is not a diagnosis: "
        "a flag is often false, and a low score excludes nothing.",
    )


def _striking_size(result: Result) -> list[str]:
    """No one region can say that the whole face is small."""
    z = next((each.z for each in result.measurements if each.id == "overall_size"), 0.0)
    return [f"its {'large' if z > 0 else 'small'} size"] if abs(z) >= STRIKING_SIZE_Z else []


def leading_regions(result: Result) -> list[str]:
    """Return up to two regions that carry much of the score. A right and a left one are named as a pair."""
    names = [region_name(region.name) for region in result.regions[:2] if region.share >= LEADING_SHARE]
    parts = [name.rpartition(" ")[2] for name in names]
    return [f"{parts[0]}s"] if len(set(parts)) < len(parts) else names


def _peers(age_years: float, sex: Sex) -> str:
    who = "a person" if sex == "unknown" else f"a {sex}"
    return f"{who} aged {age(age_years)}"


def limits(manifest: ModelManifest, threshold: float) -> list[str]:
    """Return what every reader of a result must know of the model that made it."""
    kind = "simulated" if manifest.reference == "simulated" else "a real cohort"
    ages = f"{age(manifest.min_age)} to {age(manifest.max_age)}"
    return [
        f"The reference population is {kind} and covers ages {ages}. "
        f"Its ancestry: {manifest.card.ancestry.rstrip('.')}.",
        "Other ancestry, facial surgery or trauma can raise the score.",
        "The ears and the skull are not assessed.",
        f"The threshold flags {100 - threshold:g} in 100 unaffected people, "
        "so most flags in screening are false.",
        "FaceScreen has not been clinically validated.",
    ]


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


def quality(result: Result) -> str:
    """Return how much of the face was assessed, and how well the template fitted it."""
    scan = result.quality
    left_out = ", ".join(region_name(name) for name in scan.not_assessed)
    return (
        f"{scan.coverage:.0%} of the face was assessed. "
        + (f"Partly or wholly left out: {left_out}. " if left_out else "")
        + f"The fit lies {scan.residual_mm:.2f} mm from the scan, which was read in {UNITS[scan.units]}."
    )


def region_name(name: str) -> str:
    """Return `cheek_r` as "right cheek". Sides are the patient's own."""
    part, _, side = name.rpartition("_")
    return f"{SIDES[side]} {part}" if part and side in SIDES else name.replace("_", " ")


def region_title(region: Region) -> str:
    return region_name(region.name).capitalize()


def direction(region: Region) -> str:
    return f"{region.direction.rstrip('.')}."


def percentile(value: float) -> str:
    """Round down, so that a face just under the threshold never reads as on it."""
    shown = Decimal(str(value)).quantize(FINEST_PERCENTILE, ROUND_FLOOR)
    return str(min(shown, 100 - FINEST_PERCENTILE))


def age(years: float) -> str:
    return f"{round(years, 1):g}"


def signed(value: float) -> str:
    """Return one decimal with its sign, using a true minus."""
    return "0.0" if round(value, 1) == 0 else f"{value:+.1f}".replace("-", "−")


def amount(value: float, measurement: Measurement) -> str:
    return f"{value:.1f}{'°' if measurement.unit == 'deg' else ' mm'}".replace("-", "−")


def moment(time: datetime) -> str:
    utc = time.astimezone(UTC)
    return f"{utc.day} {utc:%b %Y, %H:%M} UTC"


def most_unusual_first(measurements: list[Measurement]) -> list[Measurement]:
    return sorted(measurements, key=lambda measurement: -abs(measurement.z))
