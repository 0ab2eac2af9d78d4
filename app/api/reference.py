"""The OpenAPI document, and a page to read it that needs no internet."""

import base64
import hashlib
import re
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from app.api.problems import Problem

DESCRIPTION = """Screens 3D face scans for shapes that are unusual for their age and sex.
A flag suggests a referral. It is never a diagnosis, and a low score excludes nothing.

`clinic` keys submit and read their own clinic's screenings. `clinician` keys also review and erase them.
`admin` keys manage models, keys, accounts and webhooks, and read the audit trail, but see no scan or result.
"""


def install(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        """Add the problem document, which routes name only by reference."""
        document = generate()
        problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= problem.pop("$defs") | {"Problem": problem}
        return document

    app.openapi = openapi  # type: ignore[method-assign]
    app.add_api_route("/docs", _page, include_in_schema=False)
    app.mount("/docs-assets", StaticFiles(packages=[("fastapi_offline", "static")]))


async def _page() -> HTMLResponse:
    page = get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="FaceScreen API",
        swagger_js_url="/docs-assets/swagger-ui-bundle.js",
        swagger_css_url="/docs-assets/swagger-ui.css",
        swagger_favicon_url="/docs-assets/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )
    [script] = re.findall(rb"<script>(.*?)</script>", page.body, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script).digest()).decode()
    page.headers["Content-Security-Policy"] = (
        f"default-src 'self'; script-src 'self' 'sha256-{digest}'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; frame-ancestors 'none'"
    )
    return page
