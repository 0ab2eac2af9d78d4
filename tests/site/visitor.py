"""A browser without JavaScript, for testing the site inside the test's own process."""

import html
import re

from fastapi.testclient import TestClient

from models.result import Outcome
from tests.records.examples import REFUSAL, VIEWS, result
from tests.service.inprocess import finish_next

PASSWORD = "a password for tests"
STORED = VIEWS | {"viewer.safetensors": b"view", "heatmap.ply": b"ply"}
FLAGGED = Outcome(result=result(), files=STORED)
TYPICAL = Outcome(result=result(40.0, findings=[]), files=STORED)
REFUSED = Outcome(refusal=REFUSAL, files={"fit.png": VIEWS["side.png"], "viewer.safetensors": b"view"})


def words(response):
    """Return the text of a page's main part."""
    main = response.text.partition("<main")[2].partition(">")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", main)).split())


class Visitor(TestClient):
    def __init__(self, app, name=None, **options):
        super().__init__(app, follow_redirects=False, **options)
        if name:
            assert self.sign_in(name).status_code == 303

    @property
    def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', self.get("/sign-in").text)[1]

    def sign_in(self, name, password=PASSWORD, **fields):
        return self.submit("/sign-in", name=name, password=password, **fields)

    def submit(self, path, **fields):
        return self.post(path, data={"csrf": self.csrf, **fields})

    def upload(self, path, files, **fields):
        headers = {"X-CSRF-Token": self.csrf, "Accept": "application/json"}
        return self.post(path, data=fields, files=files, headers=headers)

    def screen(self, outcome=FLAGGED, **fields):
        """Send a scan, end it with this outcome unless that is None, and return its page's path."""
        fields = {"age": "7.5", "sex": "female", "patient_ref": "P-1"} | fields
        response = self.upload("/upload", {"scan": ("scan.obj", b"v 0 0 0")}, **fields)
        assert response.status_code == 202, response.text
        if outcome:
            finish_next(self.app.state.backend, outcome)
        return response.json()["location"]

    def read(self, path):
        response = self.get(path)
        assert response.status_code == 200, response.text
        return words(response)
