from app.core import outcomes
from tests.service.inprocess import add_model, claim_next, finish_next
from tests.service.stack import post_scan
from tests.service.standin.science import bundle_file, manifest_of, refused, scored


def check_next(backend, verdict):
    claim = claim_next(backend)
    with backend.transaction() as db:
        outcomes.finish_check(db, claim, verdict)


def statuses(admin):
    return {release["id"]: release["status"] for release in admin.get("/v1/models").json()["items"]}


def test_only_a_checked_bundle_can_be_activated(backend, admin, model):
    bundle = bundle_file("cohort")
    reply = admin.post("/v1/models", files={"bundle": bundle})
    address, uploaded = reply.headers["Location"], reply.json()["id"]
    assert (reply.status_code, reply.json()["status"]) == (202, "checking")
    assert admin.post(f"{address}/activate").status_code == 409

    check_next(backend, "The file is cut short.")
    assert admin.get(address).json()["reason"] == "The file is cut short."
    assert "cut short" in admin.post(f"{address}/activate").json()["detail"]
    assert admin.post(f"{address}/comparison").status_code == 409
    assert statuses(admin) == {model: "active", uploaded: "rejected"}

    admin.post("/v1/models", files={"bundle": bundle})
    check_next(backend, manifest_of(bundle))
    assert admin.post("/v1/models", files={"bundle": bundle}).json()["status"] == "ready"
    assert claim_next(backend) is None
    assert admin.post(f"{address}/activate").status_code == 200
    assert statuses(admin) == {model: "ready", uploaded: "active"}


def test_a_simulated_reference_must_be_acknowledged(backend, admin):
    address = f"/v1/models/{add_model(backend)}/activate"
    assert admin.post(address).json()["errors"][0]["field"] == "acknowledge_simulated"
    assert set(statuses(admin).values()) == {"ready"}
    assert admin.post(address, json={"acknowledge_simulated": True}).json()["status"] == "active"
    [event] = admin.get("/v1/audit", params={"action": "activated"}).json()["items"]
    assert "acknowledged" in event["detail"]


def test_a_threshold_that_would_flag_everyone_or_no_one_is_refused(backend, admin):
    address = f"/v1/models/{add_model(backend, reference='cohort')}/activate"
    for body in ({"threshold": 0.95}, {"threshold": 100}, {"treshold": 99}):
        assert admin.post(address, json=body).status_code == 422


def test_activating_the_previous_model_undoes_an_activation(backend, admin, client_for):
    clinic = client_for("clinic")
    first, second = (add_model(backend, reference="cohort", max_age=age) for age in (70, 40))
    documents = []
    for model, body in [(first, {"threshold": 97.5}), (second, {"threshold": 90}), (first, None)]:
        admin.post(f"/v1/models/{model}/activate", json=body)
        documents.append(post_scan(clinic, b"scan").json())
        assert post_scan(clinic, b"scan", age="50").status_code == (202 if model == first else 422)
    assert [(each["model"]["id"], each["threshold"]) for each in documents] == [
        (first, 97.5), (second, 90), (first, 97.5),
    ]  # fmt: skip
    assert [clinic.get(f"/v1/screenings/{each['id']}").json() for each in documents] == documents


def test_a_comparison_counts_each_kind_of_change_and_stores_no_result(backend, admin, clinician):
    flagged, typical = scored(99), scored(10)
    changes = [
        (flagged, flagged), (typical, flagged), (refused(), flagged), (flagged, typical), (typical, typical),
        (flagged, refused()), (refused(), typical), (refused(), refused()),
    ]  # fmt: skip
    after = {}
    for old, new in changes:
        post_scan(clinician, b"scan")
        after[finish_next(backend, old)] = new
    for age in ("60", "35"):
        post_scan(clinician, b"scan", age=age)
        last = finish_next(backend, typical)
    address = f"/v1/models/{add_model(backend, max_age=40)}/comparison"
    assert admin.get(address).status_code == 404

    admin.post(address, json={"count": 3})
    assert admin.post(address, json={"threshold": 90}).json()["status"] == "running"
    clinician.delete(f"/v1/screenings/{last}")
    before = clinician.get("/v1/screenings").json()
    while claim := claim_next(backend):
        with backend.transaction() as db:
            assert outcomes.work_for(db, claim).threshold == 90
            outcomes.finish(db, claim, after[claim.screening_id])

    counts = admin.get(address).json()
    assert {name: value for name, value in counts.items() if isinstance(value, int)} == {
        "total": 10, "still_flagged": 1, "newly_flagged": 2, "no_longer_flagged": 1, "still_unflagged": 1,
        "newly_refused": 1, "newly_scored": 1, "still_refused": 1, "skipped": 2,
        "outside_ages": 1, "flagged_no_longer_scored": 1,
    }  # fmt: skip
    assert counts["status"] == "done"
    assert clinician.get("/v1/screenings").json() == before
