"""What a clinic should know about how well a scan was registered."""

from models.geometry.template import Template
from models.registration.refining import coverage
from models.registration.registration import Registration
from models.result import Advice, Quality

# The fitted strength from which an expression is more than the scorers allow for, and its words.
# The fit reads expressions low, those that resemble a face's own shape most: a full frown as 0.15.
# Each limit is at least four times what faces at rest spread by. Shut eyes are allowed for in full.
STRONG = {
    "smile": (0.36, "a broad smile"),
    "jaw_open": (0.18, "an open mouth"),
    "pucker": (0.16, "pursed lips"),
    "frown": (0.11, "a frown"),
    "brows_up": (0.13, "raised eyebrows"),
}


def strong_expression(strengths: dict[str, float]) -> str | None:
    excess = {name: strengths[name] / limit for name, (limit, _) in STRONG.items()}
    strongest = max(excess, key=lambda name: excess[name])
    return strongest if excess[strongest] >= 1 else None


def quality_of(template: Template, registration: Registration, other_advice: list[Advice]) -> Quality:
    regions = coverage.not_assessed(template, registration.assessed)
    expression = strong_expression(registration.expression)
    advice = list(other_advice)
    if expression:
        message = (
            f"The scan seems to show {STRONG[expression][1]}, which can raise the score. "
            "If that is not how the face is at rest, rescan it with a neutral expression."
        )
        advice.append(Advice(code="strong_expression", message=message))
    if regions:
        message = (
            f"Part of the {coverage.in_words(regions)} was missing or covered, and was not assessed. "
            "A sign there would be missed."
        )
        advice.append(Advice(code="partly_assessed", message=message))
    if not registration.sure:
        message = (
            "The features differ so much from the template's that the fit is less certain than usual. "
            "Check that the landmarks lie on the eyes, nose and mouth before relying on the measurements."
        )
        advice.append(Advice(code="check_fit", message=message))
    return Quality(
        coverage=round(float(registration.assessed.float().mean()), 3),
        residual_mm=round(registration.residual_mm, 3),
        units=registration.units,
        not_assessed=regions,
        expression=expression,
        advice=advice,
    )
