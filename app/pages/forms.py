"""The only ways in which a page reads a body. Each checks the CSRF token.

A route names its visitor before its form, so that a stranger is turned away before the body is read.
"""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from starlette.datastructures import FormData, UploadFile

from app.limits import allow_upload
from app.pages.visit import check_csrf
from models.subject import InvalidField


@dataclass(frozen=True)
class Upload:
    fields: dict[str, str]
    files: dict[str, tuple[str, bytes]]
    """Each chosen file's name and content, by field."""

    def file(self, field: str) -> tuple[str, bytes]:
        if field not in self.files:
            raise InvalidField(field, f"No {field} was given. Choose a file.")
        return self.files[field]


def _texts(form: FormData) -> dict[str, str]:
    return {name: value for name, value in form.items() if isinstance(value, str)}


async def _fields(request: Request) -> dict[str, str]:
    async with request.form() as form:
        fields = _texts(form)
    check_csrf(request, fields.get("csrf", ""))
    return fields


async def _upload(request: Request) -> Upload:
    check_csrf(request, request.headers.get("X-CSRF-Token", ""))
    allow_upload(request)
    async with request.form() as form:
        files = {
            field: (value.filename, await value.read())
            for field, value in form.items()
            if isinstance(value, UploadFile) and value.filename
        }
        return Upload(_texts(form), files)


Fields = Annotated[dict[str, str], Depends(_fields)]
Uploaded = Annotated[Upload, Depends(_upload)]
