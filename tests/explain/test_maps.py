import numpy as np
import pytest
import torch

from models.explanation.maps import LEAST_STEP_MM, SMOOTHING_MM, Smoother, make_maps
from models.explanation.regions import describe, rank_regions
from models.explanation.scales import GRADIENT
from models.result import Score
from models.scoring.scorer import Assessment
from models.starter.conditions import plant
from models.subject import Subject

SUBJECT = Subject(20, "female")


def everything(template):
    return torch.ones(len(template.mirror), dtype=torch.bool)


def quadratic(face, expected, step_mm=2.0):
    """The assessment of a score that is the squared distance from the expected face."""
    return Assessment(
        Score(score=1, percentile=84), {}, "female", face - expected, expected, lambda _: step_mm
    )


def maps_of(template, norms, change, size_mm, assessed=None, step_mm=2.0):
    face = plant(template, template.vertices_mm, change, size_mm)
    assessment = quadratic(face, template.vertices_mm, step_mm)
    assessed = everything(template) if assessed is None else assessed
    return make_maps(template, face, assessed, assessment, norms.surface_sd)


def test_smoothing_spreads_a_point_by_the_stated_width(template):
    vertices = template.vertices_mm.numpy()
    centre = np.linalg.norm(vertices[:, :2] - (0, 62), axis=1).argmin()
    spread = Smoother(template)(np.eye(1, len(vertices), centre)[0])
    assert spread.sum() == pytest.approx(1)
    assert np.sqrt(spread @ vertices[:, 0] ** 2) == pytest.approx(SMOOTHING_MM, rel=0.15)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("cheek", "x"), [("cheek_l", 1), ("cheek_r", -1)])
def test_every_map_is_positive_where_the_surface_stands_out(template, norms, cheek, x, sign):
    maps = maps_of(template, norms, cheek, sign * 5)
    for values in (maps.gradient_mm, maps.z, maps.asymmetry_mm):
        assert maps.face_mm[(sign * values).argmax(), 0] * x > 35
    assert (sign * maps.asymmetry_mm).max() == pytest.approx(5, abs=1.2)
    assert (sign * maps.gradient_mm).max() == pytest.approx(2, abs=0.1)
    first = rank_regions(maps, [], 0, template)[0]
    assert (first.name, np.sign(first.offset_mm)) == (cheek, sign)
    assert first.direction.startswith(
        f"The {'left' if x > 0 else 'right'} cheek is {'more' if sign > 0 else 'less'}"
    )


def test_a_symmetric_face_has_no_asymmetry(template, norms):
    assert np.abs(maps_of(template, norms, "chin", 8).asymmetry_mm).max() < 0.01


def test_a_face_that_needs_no_step_stays_quiet(template, norms):
    gradient = maps_of(template, norms, "chin", 1, step_mm=0.0).gradient_mm
    assert 0 < np.abs(gradient).max() <= LEAST_STEP_MM
    assert GRADIENT.paint(gradient, True).min() > 230


def test_a_face_with_no_gradient_has_finite_maps_and_shares(template, norms):
    maps = maps_of(template, norms, "chin", 0)
    regions = rank_regions(maps, [], 0, template)
    assert not maps.step_mm.any()
    assert sum(region.share for region in regions) == pytest.approx(1, abs=0.001)
    assert all(region.direction.endswith("close to expected") for region in regions)


def test_what_was_not_assessed_has_no_value_and_no_rank(template, norms):
    hidden = template.region("cheek_l")
    maps = maps_of(template, norms, "cheek_l", 5, ~hidden)
    assert not np.any([maps.gradient_mm[hidden], maps.z[hidden], maps.evidence[hidden]])
    assert not maps.asymmetry_mm[hidden | template.region("cheek_r")].any()
    assert "cheek_l" not in [region.name for region in rank_regions(maps, [], 0, template)]


def test_wide_set_eyes_are_described_as_further_from_the_midline(template, norms):
    first, second, *_ = rank_regions(maps_of(template, norms, "eye_spacing", 8), [], 0, template)
    assert {first.name, second.name} == {"eye_l", "eye_r"}
    assert all("further from the midline" in region.direction for region in (first, second))


def test_directions_name_only_the_main_differences():
    assert describe("chin", -6, 0.5, 4) == "The chin is less prominent and higher than expected"
    assert describe("nose", 3, 3, -3) == "The nose is more prominent, wider and lower than expected"
    assert describe("nose", 0.4, 0.2, 0) == "The nose is close to expected"


def test_controls_have_standard_z_maps(population, template, norms):
    expected = population.mean([SUBJECT.age_years], [SUBJECT.sex])[0]
    faces = population.draw([SUBJECT.age_years] * 40, [SUBJECT.sex] * 40, torch.Generator().manual_seed(0))
    z = [
        make_maps(template, f, everything(template), quadratic(f, expected), norms.surface_sd).z
        for f in faces
    ]
    assert np.std(z) == pytest.approx(1, abs=0.15)


def test_the_scale_keeps_its_ends_apart_without_red_green_vision():
    low, middle, high, beyond, hidden = GRADIENT.paint(
        np.array([-1, 0, 1, 9, 0]) * GRADIENT.limit, np.arange(5) < 4
    ).astype(int)
    # Blue against the sum of red and green is the contrast that such eyes keep.
    assert low[2] - low[:2].mean() > 80
    assert high[2] - high[:2].mean() < -50
    assert middle.min() > 240
    assert (beyond == high).all()
    assert hidden.tolist() == [128] * 3
