"""The multipart forms. Their text is read by the core, which says what it accepts."""

from collections import Counter
from typing import Annotated

from fastapi import Request, UploadFile
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from app.core.submission import MAX_LANDMARK_BYTES, Fields
from models.subject import InvalidField


def _not_text(value: object) -> object:
    if isinstance(value, str):
        raise ValueError("send the file itself, not its name (with curl, put @ before the name)")
    return value


Upload = Annotated[UploadFile, BeforeValidator(_not_text)]


class BundleForm(BaseModel):
    model_config = ConfigDict(extra="forbid")

    bundle: Upload = Field(description="A file from `facescreen train`.")


class RescoreForm(BaseModel):
    model_config = ConfigDict(extra="forbid")

    age: str = Field(default="", description="In decimal years: `7.5` or `7,5`.", examples=["7.5"])
    sex: str = Field(
        default="", description="`female`, `male`, `F`, `M`, `other` or `unknown`.", examples=["female"]
    )
    units: str = Field(default="", description="`mm`, `cm`, `m` or `in`. By default the face's size tells.")
    landmarks: Upload | None = Field(
        default=None,
        description="Three or more named points: CSV, MeshLab .pp, or Slicer .mrk.json or .fcsv.",
    )

    def fields(self) -> Fields:
        return {name: value for name, value in self if isinstance(value, str)}

    def landmark_bytes(self) -> bytes | None:
        # One byte past the limit is enough for the core to refuse it.
        return self.landmarks.file.read(MAX_LANDMARK_BYTES + 1) if self.landmarks else None


class ScreeningForm(RescoreForm):
    model_config = ConfigDict(json_schema_extra={"required": ["scan", "sex"]})

    scan: Upload = Field(description="OBJ, PLY, STL, GLB or OFF; plain, gzipped or in a zip; up to 256 MiB.")
    patient_ref: str = Field(default="", description="Your own reference. It links a patient's screenings.")
    birth_date: str = Field(default="", description="YYYY-MM-DD. With `capture_date`, in place of `age`.")
    capture_date: str = Field(default="", description="YYYY-MM-DD.")


async def no_field_twice(request: Request) -> None:
    """Refuse a form with two scans or two ages, of which all but the last would be dropped unseen."""
    for name, count in Counter(name for name, _ in (await request.form()).multi_items()).items():
        if count > 1 and name in ScreeningForm.model_fields | BundleForm.model_fields:
            raise InvalidField(name, f"The field {name} was sent {count} times. Send it once.")
