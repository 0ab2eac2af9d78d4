import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.records import wording
from models.result import Measurement, Region
from tests.records.examples import manifest, refused, result, scored


def test_a_flag_names_the_leading_regions_and_suggests_a_referral():
    summary = wording.summary(scored())
    assert (
        summary.headline
        == "This face is unusual for a female aged 7.5, most of all in the chin and left cheek."
    )
    assert "referral" in summary.meaning


@pytest.mark.parametrize(
    ("z", "words"), [(-3.5, "its small size and in "), (3.5, "its large size and in "), (2.5, "")]
)
def test_a_flag_names_a_striking_size(z, words):
    size = Measurement(id="overall_size", name="Size", unit="mm", value=35 + z, expected=35, sd=1, z=z)
    headline = wording.summary(scored(result=result(measurements=[size]))).headline
    assert headline.endswith(f"most of all in {words}the chin and left cheek.")


def test_both_sides_are_named_as_a_pair_and_a_diffuse_score_names_nothing():
    def leading(*shares):
        regions = [Region(name=name, share=share, offset_mm=1, direction="") for name, share in shares]
        return wording.leading_regions(result(regions=regions))

    assert leading(("eye_l", 0.4), ("eye_r", 0.3)) == ["eyes"]
    assert leading(("eye_l", 0.4), ("eye_r", 0.1)) == ["left eye"]
    assert leading(("nose", 0.15), ("chin", 0.14)) == []


@pytest.mark.parametrize("percentile", [10.0, 99.0])
def test_every_score_says_it_is_no_diagnosis_and_that_a_low_one_excludes_nothing(percentile):
    summary = wording.summary(scored(result=result(percentile)))
    assert "not a diagnosis" in summary.meaning
    assert "a low score excludes nothing" in summary.meaning
    assert ("unusual" in summary.headline) == (percentile == 99.0)


@pytest.mark.parametrize("record", [refused(), scored(status="failed", result=None)])
def test_no_score_is_not_reassurance(record):
    assert "says nothing about the patient" in wording.summary(record).headline


def test_the_limits_follow_the_model_and_its_threshold():
    text = " ".join(wording.limits(manifest("cohort"), 97.7))
    for fact in (
        "European",
        "1.5 to 70",
        "surgery or trauma",
        "ears and the skull",
        "2.3 in 100",
        "are false",
    ):
        assert fact in text
    assert "simulated" not in text


@settings(derandomize=True)
@given(st.floats(0, 100), st.integers(500, 999))
def test_a_shown_percentile_is_on_the_same_side_of_the_threshold_as_the_true_one(value, tenths):
    assert (float(wording.percentile(value)) >= tenths / 10) == (value >= tenths / 10)


def test_sides_are_spelled_out():
    assert [wording.region_name(name) for name in ("eye_r", "cheek_l", "chin")] == [
        "right eye",
        "left cheek",
        "chin",
    ]
