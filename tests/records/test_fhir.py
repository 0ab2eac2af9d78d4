import copy
import json
import re
from xml.etree import ElementTree

import pytest

from app.records.fhir import fhir_report
from tests.records.examples import REVIEW, refused, replace, result, scored

AWKWARD = '<b onclick="x">&amp; 患者 \x07'


def observations(report, code):
    return [
        one for one in report["contained"] if one.get("code", {}).get("coding", [{}])[0].get("code") == code
    ]


def terms(report):
    return [
        one["valueCodeableConcept"]["coding"][0]["code"] for one in observations(report, "phenotype-term")
    ]


def test_every_kind_of_report_is_valid_r4(fhir_errors):
    records = [
        scored(),
        scored("cohort", review=REVIEW),
        scored(patient_ref=None, sex="unknown", result=result(12.0, findings=[], measurements=[])),
        scored(patient_ref=AWKWARD, review=replace(REVIEW, note=AWKWARD)),
        scored(id="a file's name_1"),
        refused(),
        refused(review=replace(REVIEW, decision="rescan")),
        scored(status="failed", result=None),
    ]
    assert fhir_errors([fhir_report(record) for record in records]) == [None] * len(records)


def test_the_validator_rejects_broken_reports(fhir_errors):
    breakages = [
        lambda report: report.update(status="nonsense"),
        lambda report: report.pop("code"),
        lambda report: report.update(issued="4 March"),
        lambda report: report.update(colour="red"),
        lambda report: report["contained"][1].update(status="nonsense"),
        lambda report: report["contained"][1].pop("code"),
        lambda report: report["contained"][1]["valueQuantity"].update(value="high"),
    ]
    reports = [copy.deepcopy(fhir_report(scored())) for _ in breakages]
    for breakage, report in zip(breakages, reports, strict=True):
        breakage(report)
    assert None not in fhir_errors(reports)


def test_contained_resources_and_local_references_match():
    report = fhir_report(scored())
    referenced = set(re.findall(r'"reference": "#([^"]+)"', json.dumps(report)))
    assert sorted(referenced) == sorted(one["id"] for one in report["contained"])


def test_a_report_is_preliminary_until_reviewed():
    for review, status in ((None, "preliminary"), (REVIEW, "final")):
        report = fhir_report(scored(review=review))
        assert {one["status"] for one in [report, *report["contained"][1:]]} == {status}


def test_a_final_report_keeps_only_accepted_terms():
    assert terms(fhir_report(scored())) == ["HP:0000316", "HP:0000331"]
    assert terms(fhir_report(scored(review=REVIEW))) == ["HP:0000316"]
    assert terms(fhir_report(scored(review=replace(REVIEW, accepted=(), rejected=())))) == []


@pytest.mark.parametrize(("percentile", "code"), [(99.12, "POS"), (40.0, "NEG")])
def test_the_outlier_observation_carries_percentile_threshold_and_flag(percentile, code):
    [outlier] = observations(fhir_report(scored(result=result(percentile, 97.5))), "outlier-percentile")
    assert outlier["valueQuantity"]["value"] == percentile
    assert outlier["referenceRange"][0]["high"]["value"] == 97.5
    assert outlier["interpretation"][0]["coding"][0]["code"] == code


def test_a_measurement_has_its_unit_and_a_range_of_two_sd():
    [width] = observations(fhir_report(scored()), "en_r-en_l")
    assert (width["valueQuantity"]["value"], width["valueQuantity"]["code"]) == (35.4, "mm")
    assert [width["referenceRange"][0][end]["value"] for end in ("low", "high")] == [24.6, 32.6]


def test_a_refusal_is_cancelled_and_has_no_observations():
    report = fhir_report(refused())
    assert report["status"] == "cancelled"
    assert not {"result", "contained"} & report.keys()
    assert "No face was found" in report["conclusion"]


@pytest.mark.parametrize("reference", ["simulated", "cohort"])
def test_it_names_its_model_and_begins_with_the_notice_only_if_simulated(reference):
    report = fhir_report(scored(reference))
    narrative = "".join(ElementTree.fromstring(report["text"]["div"]).itertext())
    for text in (report["conclusion"], narrative):
        assert text.startswith("Not for clinical decisions") == (reference == "simulated")
        assert f"example-1 ({reference} reference)" in text
    assert "5 in 100" in narrative


def test_a_note_stays_text_in_the_narrative():
    div = ElementTree.fromstring(fhir_report(scored(review=replace(REVIEW, note=AWKWARD)))["text"]["div"])
    assert {element.tag.rpartition("}")[2] for element in div.iter()} == {"div", "p"}
    assert '<b onclick="x">&amp; 患者' in "".join(div.itertext())
