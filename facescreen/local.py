"""A screening made here, with no server: the service's own document, and its files in a folder."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from facescreen.documents import Screening
from models import pipeline
from models.bundle.contents import Bundle
from models.cohort.sources import read_files
from models.hints import Hints
from models.result import Outcome, Refused, Units
from models.subject import Subject, check_age

# Everything that a screening may write. A folder that is used again must keep nothing of the last face.
OUTPUT_FILES = (
    "result.json", "report.pdf", "heatmap.ply", "heatmap.glb", "explanation.glb",
    "front.png", "side.png", "fit.png",
)  # fmt: skip


@dataclass(frozen=True)
class Request:
    id: str
    scan: Path
    subject: Subject
    units: Units | None
    landmarks: Path | None
    threshold: float
    patient_ref: str | None = None


def screen_file(request: Request, bundle: Bundle) -> tuple[Screening, dict[str, bytes]]:
    """Return the screening and its files. Raises InvalidField for an age that the bundle does not cover."""
    check_age(request.subject.age_years, bundle.manifest)
    started = datetime.now(UTC)
    outcome = _outcome(request, bundle)
    files = {name: data for name, data in outcome.files.items() if name in OUTPUT_FILES}
    screening = Screening(
        id=request.id,
        status="scored" if outcome.result else "refused",
        refusal=outcome.refusal,
        result=outcome.result,
        patient_ref=request.patient_ref,
        age=request.subject.age_years,
        sex=request.subject.sex,
        units=request.units,
        model=bundle.manifest.ref,
        threshold=request.threshold,
        software_version=version("facescreen"),
        created_at=started,
        finished_at=datetime.now(UTC),
        files=sorted(files),
    )
    return screening, files


def _outcome(request: Request, bundle: Bundle) -> Outcome:
    try:
        data, landmarks = read_files(request.scan, request.landmarks)
    except Refused as refused:
        return Outcome(refusal=refused.refusal)
    return pipeline.screen(
        data,
        request.subject,
        bundle,
        Hints(request.units, landmarks),
        name=request.scan.name,
        threshold=request.threshold,
    )


def write_files(folder: Path, document: str, files: dict[str, bytes]) -> None:
    """Replace any earlier screening in the folder. `result.json` comes last, so it marks a whole one."""
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / "result.json").exists():
        for name in OUTPUT_FILES:
            (folder / name).unlink(missing_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    (folder / "result.json").write_text(document + "\n", encoding="utf-8")
