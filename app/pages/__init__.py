"""The clinician's and the admin's site, served by the same process as the API."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from app.pages import admin, downloads, screening, sign_in, upload, worklist
from app.records.sheet import FONTS


def install(app: FastAPI) -> None:
    for module in (sign_in, worklist, upload, screening, downloads, admin):
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static/fonts", StaticFiles(directory=FONTS / "source-sans" / "woff2"))
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
