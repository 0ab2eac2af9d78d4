"""What is measured on one registered face, and how that compares with the norms."""

from dataclasses import dataclass

from models.anatomy import LANDMARKS
from models.anthropometry.measurements import measurable, measure
from models.anthropometry.norms import Norms, compare, size_advice
from models.anthropometry.terms import suggest
from models.geometry.template import Template
from models.registration.fitting.prior import Prior
from models.registration.registration import Registration
from models.result import Advice, Finding, Geometry, Measured, Measurement
from models.subject import Subject


@dataclass(frozen=True)
class Examination:
    measurements: list[Measurement]
    findings: list[Finding]
    advice: list[Advice]


def geometry_of(template: Template, registration: Registration) -> Geometry:
    values, in_scan = (
        measure(template, registration.face_mm),
        registration.to_scan(registration.landmarks_mm(template)),
    )
    return Geometry(
        landmarks=dict(zip(LANDMARKS, in_scan.tolist(), strict=True)),
        measurements=[
            Measured(id=each.id, name=each.name, unit=each.unit, value=round(float(values[each.id]), 2))
            for each in measurable(template, registration.assessed)
        ],
    )


def examine(
    template: Template, prior: Prior, norms: Norms, registration: Registration, subject: Subject
) -> Examination:
    face, assessed = registration.face_mm, registration.assessed
    measurements = compare(norms, template, face, assessed, subject)
    findings = suggest(measurements)
    if findings:  # Keep those that still hold with the expression taken out: a smile widens the mouth.
        relaxed = face - sum(
            weight * prior.expressions_mm[name] for name, weight in registration.expression.items()
        )
        at_rest = {each.id for each in suggest(compare(norms, template, relaxed, assessed, subject))}
        findings = [finding for finding in findings if finding.id in at_rest]
    return Examination(measurements, findings, size_advice(norms, face, subject))
