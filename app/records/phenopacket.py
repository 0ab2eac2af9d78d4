"""A screening as a GA4GH Phenopacket, schema 2.0."""

from datetime import UTC
from typing import Any

from app.records import wording
from app.records.record import Record
from models.result import Sex

SEXES: dict[Sex, str] = {"female": "FEMALE", "male": "MALE", "unknown": "UNKNOWN_SEX"}
HPO_RESOURCE = {
    "id": "hp",
    "name": "Human Phenotype Ontology",
    "url": "http://purl.obolibrary.org/obo/hp.owl",
    "version": "2025-01-16",  # The release that the ids and labels of our terms were checked against.
    "namespacePrefix": "HP",
    "iriPrefix": "http://purl.obolibrary.org/obo/HP_",
}


def phenopacket(record: Record) -> dict[str, Any]:
    """Return a Phenopacket with only the terms that a clinician accepted.

    A rejected term is left out rather than marked `excluded`, which would claim that it was found absent.
    """
    review = record.review
    created = review.reviewed_at if review else record.created_at
    notice = f"{wording.SIMULATED_NOTICE} " if record.simulated else ""
    return {
        "id": record.id,
        "subject": {
            "id": record.patient_ref or record.id,
            "sex": SEXES[record.sex],
            "timeAtLastEncounter": {"age": {"iso8601duration": _duration(record.age)}},
        },
        "phenotypicFeatures": [
            {"type": {"id": finding.id, "label": finding.label}, "description": finding.evidence}
            for finding in record.findings("accepted")
        ],
        "metaData": {
            "created": f"{created.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "createdBy": review.reviewer if review else "FaceScreen",
            "resources": [dict(HPO_RESOURCE)],
            "phenopacketSchemaVersion": "2.0",
            "externalReferences": [
                {
                    "id": f"facescreen-model:{record.manifest.id}",
                    "description": f"{notice}{wording.provenance(record)}.",
                }
            ],
        },
    }


def _duration(age_years: float) -> str:
    """Return the age in ISO 8601, to the nearest month."""
    years, months = divmod(round(12 * age_years), 12)
    return f"P{years}Y{months}M"
