"""A screening as a FHIR R4 DiagnosticReport that contains its Observations."""

import re
from html import escape
from typing import Any

from app.records import wording
from app.records.record import Record
from models.result import DEFAULT_THRESHOLD, Finding, Measurement, Result

Json = dict[str, Any]

# LOINC and SNOMED CT have no codes for these scores, so they are coded in systems of our own.
CODES = "urn:facescreen:code"
MEASUREMENTS = "urn:facescreen:measurement"
SCREENINGS = "urn:facescreen:screening"
MODELS = "urn:facescreen:model"
REFERENCES = "urn:facescreen:reference"
DECISIONS = "urn:facescreen:decision"
HPO = "http://human-phenotype-ontology.org"
UCUM = "http://unitsofmeasure.org"
INTERPRETATIONS = "http://terminology.hl7.org/CodeSystem/v3-ObservationInterpretation"
CATEGORIES = "http://terminology.hl7.org/CodeSystem/observation-category"
# FHIR strings, like XML, may hold no control character but tab and line ends.
FORBIDDEN_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def fhir_report(record: Record) -> Json:
    """Return the report: preliminary until reviewed, then final; cancelled if there is no score."""
    observations = _observations(record, record.result) if record.result else []
    review = record.review
    report = {
        "resourceType": "DiagnosticReport",
        "id": re.sub(r"[^A-Za-z0-9.-]", "-", record.id)[:64],
        "text": _narrative(record),
        "meta": {"tag": [{"system": REFERENCES, "code": record.manifest.reference}]},
        "contained": [_device(record), *observations] if observations else None,
        "identifier": [{"system": SCREENINGS, "value": record.id}],
        "status": _status(record),
        "code": _concept(CODES, "face-shape-screening", "3D facial shape screening"),
        "subject": _subject(record),
        "effectiveDateTime": record.created_at.isoformat(),
        "issued": (review.reviewed_at if review else record.created_at).isoformat(),
        "resultsInterpreter": [{"display": _string(review.reviewer)}] if review else None,
        "result": [{"reference": f"#{observation['id']}"} for observation in observations],
        "conclusion": " ".join(_conclusion(record)),
        "conclusionCode": review
        and [_concept(DECISIONS, review.decision, wording.DECISIONS[review.decision])],
    }
    return _without_blanks(report)


def _status(record: Record) -> str:
    if record.result:
        return "final" if record.review else "preliminary"
    return "cancelled" if record.status in ("refused", "failed") else "registered"


def _conclusion(record: Record) -> list[str]:
    paragraphs = [wording.SIMULATED_NOTICE] if record.simulated else []
    paragraphs.append(str(wording.summary(record)))
    if result := record.result:
        paragraphs += [
            wording.standing(result.outlier),
            *(advice.message for advice in result.quality.advice),
        ]
    if review := record.review:
        paragraphs.append(f"Decision: {wording.DECISIONS[review.decision]}. {review.note}".strip())
    paragraphs.append(f"{wording.provenance(record)}.")
    return [_string(paragraph) for paragraph in paragraphs]


def _narrative(record: Record) -> Json:
    threshold = record.result.outlier.threshold if record.result else DEFAULT_THRESHOLD
    limits = wording.limits(record.manifest, threshold) if record.result else []
    body = "".join(f"<p>{escape(_string(text), quote=False)}</p>" for text in _conclusion(record) + limits)
    return {"status": "additional", "div": f'<div xmlns="http://www.w3.org/1999/xhtml">{body}</div>'}


def _subject(record: Record) -> Json | None:
    """Refer to the patient by the clinic's own reference, as we know no Patient resource."""
    if not record.patient_ref:
        return None
    return {"type": "Patient", "identifier": {"value": _string(record.patient_ref)}}


def _device(record: Record) -> Json:
    reference = record.manifest.reference
    return {
        "resourceType": "Device",
        "id": "model",
        "identifier": [{"system": MODELS, "value": record.manifest.id}],
        "deviceName": [{"name": "FaceScreen", "type": "user-friendly-name"}],
        "version": [{"value": record.software_version}],
        "property": [
            {
                "type": _concept(CODES, "reference-population", "Reference population"),
                "valueCode": [_concept(REFERENCES, reference, reference.capitalize())],
            }
        ],
    }


def _observations(record: Record, result: Result) -> list[Json]:
    # A reviewed report is final, so it keeps only the terms that the clinician stands behind.
    findings = record.findings("accepted" if record.review else "suggested")
    bodies = {
        "outlier": _outlier(record, result),
        **{f"term-{number}": _term(finding) for number, finding in enumerate(findings, 1)},
        **{f"measurement-{number}": _measurement(one) for number, one in enumerate(result.measurements, 1)},
    }
    shared = {
        "status": _status(record),
        "category": [_concept(CATEGORIES, "imaging", "Imaging")],
        "subject": _subject(record),
        "effectiveDateTime": record.created_at.isoformat(),
        "device": {"reference": "#model"},
    }
    return [
        _without_blanks({"resourceType": "Observation", "id": name, **shared, **body})
        for name, body in bodies.items()
    ]


def _outlier(record: Record, result: Result) -> Json:
    outlier = result.outlier
    flag = ("POS", "Positive") if outlier.flagged else ("NEG", "Negative")
    sex = {"code": _concept(CODES, "sex", "Sex given for scoring"), "valueString": record.sex}
    return {
        "code": _concept(CODES, "outlier-percentile", "Facial shape outlier percentile"),
        "valueQuantity": _quantity(outlier.percentile, "%"),
        "interpretation": [_concept(INTERPRETATIONS, *flag)],
        "note": [{"text": wording.quality(result)}],
        "referenceRange": [{"high": _quantity(outlier.threshold, "%"), "text": "Flagged at or above this"}],
        "component": [
            _component("outlier-score", "Outlier score, in SD of controls", outlier.score, "1"),
            _component("coverage", "Part of the face assessed", round(100 * result.quality.coverage, 1), "%"),
            _component("age", "Age given for scoring", record.age, "a"),
            sex,
        ],
    }


def _term(finding: Finding) -> Json:
    return {
        "code": _concept(CODES, "phenotype-term", "Phenotype term suggested by facial measurements"),
        "valueCodeableConcept": _concept(HPO, finding.id, finding.label),
        "note": [{"text": finding.evidence}],
    }


def _measurement(measurement: Measurement) -> Json:
    expected, spread, unit = measurement.expected, wording.NOTABLE_Z * measurement.sd, measurement.unit
    return {
        "code": _concept(MEASUREMENTS, measurement.id, measurement.name),
        "valueQuantity": _quantity(measurement.value, unit),
        "referenceRange": [
            {
                "low": _quantity(round(expected - spread, 2), unit),
                "high": _quantity(round(expected + spread, 2), unit),
                "text": f"Expected value ± {wording.NOTABLE_Z:g} SD for this age and sex",
            }
        ],
        "component": [_component("z-score", "Z-score", measurement.z, "1")],
    }


def _component(code: str, display: str, value: float, unit: str) -> Json:
    return {"code": _concept(CODES, code, display), "valueQuantity": _quantity(value, unit)}


def _concept(system: str, code: str, display: str) -> Json:
    return {"coding": [{"system": system, "code": code, "display": display}], "text": display}


def _quantity(value: float, unit: str) -> Json:
    return {"value": value, "unit": unit, "system": UCUM, "code": unit}


def _string(text: str) -> str:
    return FORBIDDEN_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text)


def _without_blanks(resource: Json) -> Json:
    """FHIR's JSON has no nulls and no empty lists."""
    return {name: value for name, value in resource.items() if value not in (None, [])}
