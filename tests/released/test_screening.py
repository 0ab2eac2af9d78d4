"""The release's bundle and databases go on screening, through the real science."""

import pytest

import facescreen
from models.device import try_out
from tests.released import frozen
from worker.runner import Runner

# From this far, the admin is told to train the model again.
DRIFT_SD = 0.5


@pytest.fixture(scope="module")
def runner(site):
    """A worker that has run the screening that the release left queued."""
    runner = Runner(site.app.state.backend, "test", try_out("cpu"))
    runner.run_next()
    return runner


@pytest.fixture
def ended(site, runner):
    def end(reply):
        runner.run_next()
        return site.client("north").get(f"/v1/screenings/{reply.raise_for_status().json()['id']}").json()

    return end


def scan(answers, name):
    return frozen.values()[answers["scans"][name]]


def assert_agrees(new, old):
    assert new["model"] == old["model"]
    new, old = new["result"]["outlier"], old["result"]["outlier"]
    assert new["flagged"] == old["flagged"]
    assert new["score"] == pytest.approx(old["score"], abs=DRIFT_SD)


def test_the_bundle_screens_with_no_server_and_keeps_its_id(tmp_path):
    answers = frozen.answers("sqlite")
    (tmp_path / "scan.ply").write_bytes(scan(answers, "first"))
    screening = facescreen.screen(tmp_path / "scan.ply", age=11.9, sex="male", model=frozen.BUNDLE)
    assert_agrees(screening.model_dump(), answers["screenings"]["corrected"]["document"])


def test_a_screening_left_queued_is_finished(site, runner):
    assert_agrees(site.get("queued").json(), site.document("corrected"))


def test_two_stored_visits_are_compared(site, runner):
    change = f"/change?since={site.document('corrected')['id']}"
    assert site.client("north").get(site.path("flagged") + change, headers={"Prefer": "wait=0"}).is_success
    runner.run_next()
    first = site.get("flagged", change).json()["regions"][0]
    assert (first["name"], first["change_mm"] > 0, first["beyond_noise"]) == ("nose", True, True)


def test_a_new_scan_is_screened(site, ended):
    files, fields = {"scan": ("scan.ply", scan(site.answers, "second"))}, {"age": "12.9", "sex": "male"}
    new = ended(site.client("north").post("/v1/screenings", files=files, data=fields))
    assert_agrees(new, site.document("flagged"))
    assert "Wide nose" in [finding["label"] for finding in new["result"]["findings"]]


def test_a_retry_from_before_the_upgrade_makes_no_second_screening(site):
    request = site.answers["first_request"]
    reply = site.client("north").post(
        "/v1/screenings",
        files={"scan": ("scan.ply", scan(site.answers, "first"))},
        data=request["fields"],
        headers={"Idempotency-Key": request["key"]},
    )
    assert reply.json()["id"] == site.document("mistyped")["id"]


def test_a_stored_scan_is_rescored_with_its_stored_landmarks(site, ended):
    new = ended(site.client("north").post(f"{site.path('corrected')}/rescore"))
    assert_agrees(new, site.document("corrected"))
    assert new["landmarks_given"]
    assert site.get("corrected").json()["superseded_by"] == new["id"]


def test_erasure_takes_a_whole_chain(site):
    north = site.client("north")
    assert north.delete(site.path("mistyped")).is_success
    assert [north.get(site.path(name)).status_code for name in ("corrected", "flagged")] == [404, 200]
