import pytest

from app.core import outcomes, releases
from tests.records.examples import manifest
from tests.service.inprocess import add_model, claim_next, finish_next
from tests.site.visitor import TYPICAL, words


def active(backend):
    with backend.reading() as db:
        found = releases.active(db)
    return found and (found.manifest.id, found.threshold)


def upload_and_check(admin, backend, verdict):
    path = admin.upload("/admin/models", {"bundle": ("model.safetensors", b"bundle")}).json()["location"]
    assert "Checking" in admin.read(path)
    claim = claim_next(backend)
    with backend.transaction() as db:
        outcomes.finish_check(db, claim, verdict)
    return path


def test_a_rejected_bundle_shows_its_reason_and_cannot_be_activated(admin, backend, model_id):
    path = upload_and_check(admin, backend, "The file is a pickle.")
    assert "The file is a pickle." in admin.read(path)
    assert "Rejected" in admin.read("/admin")
    assert admin.submit(f"{path}/activate").status_code == 409
    assert active(backend) == (model_id, 95)


def test_a_model_shows_its_card_and_is_activated_and_rolled_back(admin, backend, model_id):
    path = upload_and_check(admin, backend, manifest("cohort"))
    card = admin.read(path)
    assert all(fact in card for fact in ("Made up.", "European", "900, aged 1.5 to 70", "Only an example."))
    admin.submit(f"{path}/activate", threshold="97.5")
    assert active(backend) == (path.rpartition("/")[2], 97.5)
    assert f'action="/admin/models/{model_id}/activate"' in admin.get("/admin").text
    admin.submit(f"/admin/models/{model_id}/activate", acknowledge_simulated="on")
    assert active(backend) == (model_id, 95)


def test_a_simulated_reference_must_be_acknowledged(admin, backend):
    response = admin.submit(f"/admin/models/{add_model(backend, manifest())}/activate", threshold="95")
    assert (response.status_code, active(backend)) == (422, None)
    assert "No model is active" in admin.read("/admin")


@pytest.mark.parametrize("threshold", ["0.95", "100", "nan", "high"])
def test_a_senseless_threshold_is_refused(admin, backend, model_id, threshold):
    response = admin.submit(
        f"/admin/models/{model_id}/activate", threshold=threshold, acknowledge_simulated="on"
    )
    assert (response.status_code, active(backend)) == (422, (model_id, 95))
    assert "Give the threshold" in words(response)


def test_a_comparison_shows_counts_and_no_patient(admin, clinician, backend):
    screening_id = clinician.screen().rpartition("/")[2]
    path = f"/admin/models/{add_model(backend, manifest('cohort'))}"
    admin.submit(f"{path}/compare", count="10", threshold="99")
    assert "data-refresh" in admin.get(path).text
    finish_next(backend, TYPICAL)
    page = admin.get(path)
    assert "Newly flagged 0 No longer flagged 1" in words(page)
    assert not any(secret in page.text for secret in ("P-1", screening_id, "data-refresh"))
