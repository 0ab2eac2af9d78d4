"""FaceScreen: screens 3D face scans for shapes that are unusual for their age and sex.

`screen` works on this machine, and `facescreen.client.Client` talks to a service.
"""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from facescreen.documents import Screening

__all__ = ["screen"]


def screen(
    scan: str | Path,
    *,
    age: float | str,
    sex: str,
    units: str | None = None,
    landmarks: str | Path | None = None,
    model: str | Path | None = None,
    out: str | Path | None = None,
) -> "Screening":
    """Screen one scan file with no server, at the 95th percentile, as `facescreen screen` does.

    A scan that cannot be scored comes back with a `refusal`. Raises ValueError for an age, sex, units or
    model that cannot be used. With `out`, the result's meshes and pictures are written to that folder.
    """
    import os
    from uuid import uuid4

    from facescreen.documents import Screening
    from facescreen.local import Request, screen_file, write_files
    from models.cohort.sources import ModelSource
    from models.result import DEFAULT_THRESHOLD
    from models.subject import Subject, parse_age, parse_sex, parse_units

    request = Request(
        id=str(uuid4()),
        scan=Path(scan),
        subject=Subject(parse_age(str(age)), parse_sex(sex)),
        units=parse_units(units) if units else None,
        landmarks=Path(landmarks) if landmarks else None,
        threshold=DEFAULT_THRESHOLD,
    )
    source = ModelSource(Path(model) if model else None, os.environ.get("FACESCREEN_DEVICE") or "auto")
    screening, files = screen_file(request, source.load())
    document = screening.model_dump_json(indent=2)
    if out:
        write_files(Path(out), document, files)
    return Screening.model_validate_json(document)
