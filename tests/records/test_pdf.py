from io import BytesIO

import pytest
from pypdf import PdfReader

from app.records.pdf import report_pdf
from models.result import Advice
from tests.records.examples import HYPERTELORISM, REVIEW, VIEWS, picture, refused, replace, result, scored


def read(record, files=VIEWS):
    pages = PdfReader(BytesIO(report_pdf(record, files)), strict=True).pages
    return pages, " ".join(" ".join(page.extract_text() for page in pages).split())


def test_a_report_has_both_views_the_result_the_decision_and_the_limits():
    pages, text = read(scored(review=REVIEW))
    assert len(pages) == 2
    assert {image.image.convert("RGB").getpixel((0, 0)) for image in pages[0].images} == {
        (210, 180, 140),
        (245, 222, 179),
    }
    for fact in (
        "unusual for a female aged 7.5",
        "Percentile 99.1",
        "Hypertelorism (HP:0000316): accepted",
        "Short chin (HP:0000331): rejected",
        "Seen with parents.",
        "Inner canthal width 35.4 mm 28.6 mm 2.0 mm +3.4",
        "ears and the skull",
        "5 in 100",
    ):
        assert fact in text
    assert all("P-1042" in page.extract_text() for page in pages)


@pytest.mark.parametrize("reference", ["simulated", "cohort"])
def test_it_names_its_model_and_begins_with_the_notice_only_if_simulated(reference):
    _, text = read(scored(reference))
    assert text.startswith("Not for clinical decisions") == (reference == "simulated")
    assert f"example-1 ({reference} reference)" in text
    assert "Preliminary" in text


def test_a_refusal_is_one_page_with_its_picture_and_advice():
    pages, text = read(refused(), {"fit.png": picture("tan", (900, 400))})
    assert (len(pages), len(pages[0].images)) == (1, 1)
    assert "Scan the face from the front" in text
    assert "Percentile" not in text


@pytest.mark.parametrize(
    "name", ["Łódź-ễ", "Пациент", "患者张", "환자", "患者さん", "מטופל", "مريض", "रोगी", "{nb} **a**"]
)
def test_names_in_other_scripts_survive(name, caplog):
    _, text = read(refused(patient_ref=name), {})
    assert name in text or name[::-1] in text  # Extraction may give right-to-left text in drawing order.
    assert "missing" not in caplog.text


def test_a_character_in_no_font_is_spelled_out_and_never_logged(caplog):
    _, text = read(refused(patient_ref="P-\u1780"), {})
    assert "P-[U+1780]" in text
    assert "\u1780" not in caplog.text


def test_the_fullest_report_still_takes_two_pages_and_loses_nothing():
    base = result()
    findings = [
        HYPERTELORISM.model_copy(update={"label": f"Term {n}", "evidence": "word " * 40}) for n in range(16)
    ]
    quality = base.quality.model_copy(
        update={"advice": [Advice(code="size", message="Check this. " * 20)] * 3}
    )
    full = result(findings=findings, measurements=base.measurements * 14, quality=quality)
    review = replace(REVIEW, note="A long note.\n" * 307 + "Its end.")
    pages, text = read(scored(result=full, review=review, patient_ref="W" * 200))
    assert len(pages) == 2
    assert "Term 15" in text
    assert "Its end." in text
    assert text.count("Facial convexity") == 14
