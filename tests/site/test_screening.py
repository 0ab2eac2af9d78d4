import re

from app.core import outcomes
from tests.records.examples import manifest
from tests.service.inprocess import activate_model, claim_next, finish_next
from tests.site.visitor import FLAGGED, REFUSED, TYPICAL, words

MARKUP = '"><script>alert(1)</script></textarea>{{ 7 * 7 }}'


def test_the_page_goes_from_the_notice_and_the_finding_to_the_limits(clinician, model_id):
    text = clinician.read(clinician.screen())
    order = [
        "Not for clinical decisions",
        "This face is unusual for a female aged 7.5",
        "not a diagnosis",
        "99.1 percentile Threshold 95",
        "Normalised",
        "Inner canthal width",
        "Earlier screenings",
        "Hypertelorism",
        "5 in 100",
        f"Model {model_id} (simulated reference)",
    ]
    assert sorted(order, key=text.index) == order


def test_a_cohort_model_has_limits_but_no_notice(clinician, backend):
    activate_model(backend, manifest("cohort"))
    text = clinician.read(clinician.screen(TYPICAL))
    assert "Not for clinical decisions" not in text
    assert all(fact in text for fact in ("a low score excludes nothing", "European", "(cohort reference)"))


def test_history_holds_only_the_same_patients_earlier_screenings(clinician):
    first = clinician.screen(age="4")
    other = clinician.screen(patient_ref="P-11")
    second = clinician.screen(patient_ref="p-1")
    later = clinician.screen(age="9")
    page = clinician.get(second).text
    assert [f'href="{path}"' in page for path in (first, other, later)] == [True, False, False]
    assert page.count('<circle class="earlier"') == 2  # One on each growth chart.


def test_a_decision_reaches_every_record(clinician):
    path = clinician.screen()
    assert clinician.get(f"{path}/fhir.json").json()["status"] == "preliminary"
    terms = {"term-HP:0000316": "accepted", "term-HP:0000331": "rejected"}
    assert (
        clinician.submit(f"{path}/review", decision="refer", note="See in June.", **terms).status_code == 303
    )
    page = clinician.get(path)
    assert "Refer. Recorded on" in words(page)
    assert re.findall(r'value="(\w+ed|refer)"[^>]* checked', page.text) == ["accepted", "rejected", "refer"]
    assert clinician.get(f"{path}/fhir.json").json()["status"] == "final"
    features = clinician.get(f"{path}/phenopacket.json").json()["phenotypicFeatures"]
    assert [feature["type"]["id"] for feature in features] == ["HP:0000316"]
    assert "See in June." in clinician.get("/screenings.csv").text
    assert clinician.get(f"{path}/report.pdf").content.startswith(b"%PDF")


def test_a_refused_decision_keeps_the_note(clinician):
    path = clinician.screen()
    for fields in ({"decision": "perhaps"}, {"decision": "refer", "term-HP:0000001": "accepted"}):
        response = clinician.submit(f"{path}/review", note="A long note.", **fields)
        assert response.status_code == 422
        assert "A long note.</textarea>" in response.text
    assert "Not reviewed" in clinician.read(path)


def test_users_text_stays_text(clinician):
    path = clinician.screen(REFUSED, patient_ref=MARKUP)
    clinician.submit(f"{path}/review", decision="rescan", note=MARKUP)
    for page, query in [(path, {}), ("/", {"search": MARKUP}), ("/upload", {"after": path[-36:]})]:
        text = clinician.get(page, params=query).text
        assert "<script>" not in text
        assert "&lt;script&gt;alert(1)&lt;/script&gt;&lt;/textarea&gt;{{ 7 * 7 }}" in text


def test_a_refused_scan_shows_its_picture_and_is_rescored_with_landmarks(clinician, backend):
    path = clinician.screen(REFUSED)
    page = clinician.get(path)
    assert "Scan the face from the front" in words(page)
    assert "percentile" not in words(page).lower()
    assert clinician.get(re.search(r'src="([^"]+fit.png)"', page.text)[1]).content == REFUSED.files["fit.png"]
    again = clinician.submit(f"{path}/rescore", landmarks="landmark,x,y,z", units="cm").headers["Location"]
    claim = claim_next(backend)
    with backend.reading() as db:
        details = outcomes.work_for(db, claim).details
    assert (details.landmarks, details.units) == (b"landmark,x,y,z", "cm")
    assert f'href="{again}"' in clinician.get(path).text
    assert f'href="{path}"' in clinician.get(again).text


def test_a_rescoring_with_a_bad_age_says_what_is_accepted(clinician):
    response = clinician.submit(clinician.screen() + "/rescore", age="90")
    assert (response.status_code, "from 1.5 to 70" in words(response)) == (422, True)


def test_the_page_refreshes_only_while_the_screening_waits(clinician, backend):
    path = clinician.screen(None)
    assert "data-refresh" in clinician.get(path).text
    assert clinician.get(f"{path}/report.pdf").status_code == 409
    finish_next(backend, FLAGGED)
    assert "data-refresh" not in clinician.get(path).text


def test_a_failed_screening_is_not_reassuring_and_can_be_rescored(clinician, backend, monkeypatch):
    monkeypatch.setattr(outcomes, "MAX_ATTEMPTS", 1)
    path = clinician.screen(None)
    claim = claim_next(backend)
    with backend.transaction() as db:
        outcomes.fail(db, claim, "timed_out")
    text = clinician.read(path)
    assert "says nothing about the patient" in text
    assert "time limit" in text
    assert clinician.submit(f"{path}/rescore").status_code == 303


def test_erasure_needs_its_confirmation(clinician):
    path = clinician.screen()
    assert clinician.submit(f"{path}/erase").status_code == 422
    assert clinician.get(f"{path}/heatmap.ply").content == b"ply"
    assert clinician.submit(f"{path}/erase", confirmed="on").status_code == 303
    assert [clinician.get(gone).status_code for gone in (path, f"{path}/heatmap.ply")] == [404, 404]
