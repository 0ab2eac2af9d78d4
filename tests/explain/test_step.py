import numpy as np
import pytest
import torch

from models.explanation.maps import make_maps
from models.explanation.regions import rank_regions
from models.explanation.step import SMOOTHING_MM, Smoother, find_step
from models.simulation.conditions import plant
from models.subject import Subject

SUBJECT = Subject(9, "female")


@pytest.fixture(scope="module")
def typical(population):
    own = population.draw([SUBJECT], torch.Generator().manual_seed(4))
    return own.lerp(population.mean([SUBJECT]), 0.4)[0]


def score(starter, face, assessed=None):
    assessed = torch.ones(len(face), dtype=torch.bool) if assessed is None else assessed
    return starter.scorer.assess(face, assessed, SUBJECT).headline.score


def explained(starter, face, assessed=None):
    assessed = torch.ones(len(face), dtype=torch.bool) if assessed is None else assessed
    assessment = starter.scorer.assess(face, assessed, SUBJECT)
    step = find_step(starter.template, starter.scorer, face, assessed, assessment)
    maps = make_maps(
        starter.template, face, assessed, assessment.expected_mm, step.step_mm, starter.norms.surface_sd
    )
    return step.step_mm, maps, rank_regions(maps, step.changes, starter.template)


def test_smoothing_spreads_a_point_by_the_stated_width(template):
    vertices = template.vertices_mm
    point = torch.zeros(len(vertices), 1)
    point[(vertices[:, :2] - torch.tensor([0, 62])).norm(dim=1).argmin()] = 1
    spread = Smoother(template)(point)[:, 0]
    assert float(spread.sum()) == pytest.approx(1)
    assert float(spread @ vertices[:, 0] ** 2) ** 0.5 == pytest.approx(SMOOTHING_MM, rel=0.15)


@pytest.mark.parametrize("size_mm", [9, -9])
@pytest.mark.parametrize("change", ["chin", "nose", "forehead", "midface", "cheek_l", "cheek_r"])
def test_the_heatmap_and_first_region_follow_a_planted_change(starter, typical, change, size_mm):
    face = plant(starter.template, typical, change, size_mm)
    step, maps, (first, *_) = explained(starter, face)
    planted = ((face - typical).numpy() * maps.normals).sum(1)
    assert np.corrcoef(planted, maps.gradient_mm)[0, 1] > 0.6
    assert first.name == change
    assert 0.25 < first.offset_mm / size_mm < 1.2
    assert score(starter, face - step) < score(starter, face) < score(starter, face + step)


def test_a_face_with_two_changes_shows_both(starter, typical):
    template = starter.template
    face = plant(template, plant(template, typical, "cheek_r", 12), "chin", -12)
    step, maps, regions = explained(starter, face)
    assert maps.gradient_mm[template.region("cheek_r")].max() > 3
    assert maps.gradient_mm[template.region("chin")].min() < -3
    assert {region.name for region in regions[:2]} == {"cheek_r", "chin"}
    assert score(starter, face - step) < 1.5


def test_a_small_face_lies_further_in_nearly_everywhere(starter, typical):
    assert (explained(starter, typical * 0.82)[1].gradient_mm < 0).mean() > 0.85


def test_a_face_below_the_median_gets_only_a_faint_step(starter, typical):
    step, *_ = explained(starter, typical)
    assert score(starter, typical) < 0
    assert float(step.norm(dim=1).max()) == pytest.approx(0.3)


def test_the_expected_face_itself_has_finite_maps(starter):
    _, maps, regions = explained(starter, starter.scorer.expected_face(SUBJECT))
    assert np.isfinite(maps.step_mm).all()
    assert all(region.direction.endswith("close to expected") for region in regions)


def test_what_lies_under_an_unassessed_region_changes_nothing(starter, typical):
    hidden = starter.template.region("forehead")
    face = plant(starter.template, typical, "cheek_l", 9)
    plain, covered = (
        explained(starter, face + hidden[:, None] * torch.tensor([0, 0, mm]), ~hidden) for mm in (0.0, 6.0)
    )
    assert [region.share for region in covered[2]] == pytest.approx(
        [region.share for region in plain[2]], abs=0.02
    )
    assert covered[2][0].name == "cheek_l"
