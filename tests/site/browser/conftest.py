"""Chromium on the real service: uvicorn, a Celery worker and the starter model."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from app.core import accounts
from app.core.access import OPERATOR
from tests.service.stack import Stack
from tests.site.visitor import PASSWORD

PATIENCE_MS = 120_000
DESKTOP = {"viewport": {"width": 1280, "height": 900}}
FLAGS = [
    "--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync",
    "--enable-unsafe-swiftshader",
]  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if chromium is None:
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing("needs Chromium on the PATH, such as Debian's package chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="module")
def service(browser, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("site"), standin=False) as stack:
        stack.start()
        with stack.backend.transaction() as db:
            for role in ("clinician", "admin"):
                accounts.create(db, OPERATOR, role, role, None, PASSWORD)
        yield stack


@pytest.fixture
def sign_in(browser, service):
    """Return a function that opens a signed-in page. Script errors, breaches of the content security
    policy and requests to other hosts fail the test."""
    contexts, faults = [], []

    def open_page(name="clinician", **device):
        contexts.append(browser.new_context(base_url=service.url, **(device or DESKTOP)))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(service.url) or faults.append(sent.url))
        page.goto("/")
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
