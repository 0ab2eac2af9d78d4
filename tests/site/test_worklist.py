import html
import re

from app.core import audit
from app.core.access import OPERATOR
from tests.service.inprocess import finish_next
from tests.site.visitor import FLAGGED, REFUSED, TYPICAL, Visitor


def patients(visitor, path="/"):
    return re.findall(r'id="row-[^>]+><bdi>([^<]+)', visitor.get(path).text)


def test_unreviewed_come_first_and_flagged_first_among_them(clinician):
    clinician.screen(FLAGGED, patient_ref="flagged")
    clinician.screen(REFUSED, patient_ref="refused")
    clinician.screen(TYPICAL, patient_ref="typical")
    clinician.submit(clinician.screen(FLAGGED, patient_ref="decided") + "/review", decision="refer")
    assert patients(clinician) == ["flagged", "refused", "typical", "decided"]
    assert patients(clinician, "/?view=flagged") == ["flagged", "decided"]
    assert patients(clinician, "/?view=reviewed") == ["decided"]
    assert "Not for clinical decisions" in clinician.read("/")


def test_search_narrows_the_list_and_its_csv(clinician):
    for reference in ("Ж-100", "Ж-200", "B-100"):
        clinician.screen(patient_ref=reference)
    assert patients(clinician, "/?search=ж-") == ["Ж-200", "Ж-100"]
    assert "No screening matches" in clinician.read("/?search=%25")
    link = html.unescape(re.search(r'href="([^"]+)">Export CSV', clinician.get("/?search=100").text)[1])
    assert [row.split(",")[2] for row in clinician.get(link).text.splitlines()[1:]] == ["B-100", "Ж-100"]


def test_a_long_list_is_paged(clinician):
    for number in range(52):
        clinician.screen(None, patient_ref=f"P-{number}")
    following = html.unescape(re.search(r'href="([^"]+)">Next page', clinician.get("/").text)[1])
    assert patients(clinician, following) == ["P-1", "P-0"]
    assert clinician.get("/?cursor=nonsense").status_code == 422


def test_polling_leaves_no_trail_until_something_changes(clinician, backend):
    def events():
        with backend.reading() as db:
            return len(audit.page(db, OPERATOR, audit.Query()).items)

    clinician.screen(None)
    shown = {"X-Shown-State": re.search(r'data-state="(\w+)"', clinician.get("/").text)[1]}
    before = events()
    assert clinician.get("/", headers=shown).status_code == 204
    assert events() == before
    finish_next(backend, FLAGGED)
    assert "tag flagged" in clinician.get("/", headers=shown).text
    assert events() == before + 1


def test_an_upload_takes_dates_in_place_of_an_age(clinician):
    path = clinician.screen(age="", birth_date="2015-01-01", capture_date="2021-07-01")
    assert "6.5 years, female" in clinician.read(path)


def test_a_refused_upload_names_its_field_and_stores_nothing(clinician):
    scan = {"scan": ("scan.obj", b"v 0 0 0")}
    for field, files, fields in [
        ("age", scan, {"age": "90", "sex": "male"}),
        ("sex", scan, {"age": "9"}),
        ("scan", {"landmarks": ("points.csv", b"prn,0,0,0")}, {"age": "9", "sex": "male"}),
    ]:
        response = clinician.upload("/upload", files, **fields)
        assert (response.status_code, response.json()["field"]) == (422, field)
    assert "no screenings yet" in clinician.read("/")


def test_the_upload_page_says_when_no_model_is_active(app):
    assert "No model is active" in Visitor(app, "clinician").read("/upload")
