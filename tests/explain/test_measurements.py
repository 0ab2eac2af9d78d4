import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from models.anatomy import LANDMARKS
from models.anthropometry.measurements import DEFINITIONS, measurable, measure
from models.anthropometry.norms import Norms, compare, fit_curves, growth_curves
from models.subject import Subject

SLANT = {"r": "en_r-ex_r-en_l", "l": "en_l-ex_l-en_r"}


def point(template, name, face=None):
    return template.landmarks(template.vertices_mm if face is None else face)[LANDMARKS.index(name)]


def moved(template, name, by):
    face = template.vertices_mm.clone()
    face[template.landmark_vertices[LANDMARKS.index(name)]] += torch.tensor(by)
    return face


def changes(template, face):
    before, after = measure(template, template.vertices_mm), measure(template, face)
    return {id: float(after[id] - before[id]) for id in before}


def test_the_subjects_left_is_to_the_viewers_right(template):
    # Someone who faces +z with their head along +y has their left hand along up × forward.
    forward = point(template, "prn") - template.vertices_mm.mean(0)
    left = torch.linalg.cross(point(template, "n") - point(template, "gn"), forward)
    for name in LANDMARKS:
        if name.endswith("_l"):
            assert (point(template, name) - point(template, name[:-1] + "r")) @ left > 0


def test_lengthening_the_left_eye_changes_only_the_left_length(template):
    change = changes(template, moved(template, "ex_l", [3.0, 0, 0]))
    assert change["en_l-ex_l"] == pytest.approx(3, abs=0.1)
    assert change["en_r-ex_r"] == 0
    assert change["p_r-p_l"] == pytest.approx(1.5, abs=0.01)
    assert next(each.name for each in DEFINITIONS if each.id == "en_l-ex_l").endswith("left")


@pytest.mark.parametrize(("side", "other"), ["rl", "lr"])
def test_a_raised_outer_corner_is_an_upward_slant_on_that_side(template, side, other):
    face = moved(template, f"ex_{side}", [0, 4.0, 0])
    across, up, _ = point(template, f"ex_{side}", face) - point(template, f"en_{side}", face)
    assert float(measure(template, face)[SLANT[side]]) == pytest.approx(
        math.degrees(math.atan(up / abs(across))), abs=0.01
    )
    assert changes(template, face)[SLANT[side]] > 7
    assert changes(template, face)[SLANT[other]] == 0


def test_tilting_the_head_changes_no_measurement(template):
    sine, cosine = math.sin(0.2), math.cos(0.2)
    rolled = template.vertices_mm @ torch.tensor([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
    change = changes(template, rolled)
    profile = {each.id for each in DEFINITIONS if each.unit == "deg"} - set(SLANT.values())
    assert max(abs(value) for id, value in change.items() if id not in profile) < 0.01


@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6))
def test_mirroring_a_face_exchanges_left_and_right(population, seed):
    template, face = (
        population.template,
        population.sample(1, torch.Generator().manual_seed(seed)).faces_mm[0],
    )
    own, mirrored = measure(template, face), measure(template, template.mirrored(face))
    ids = {each.name: each.id for each in DEFINITIONS}
    for name, id in ids.items():
        partner = name.replace("right", "left") if "right" in name else name.replace("left", "right")
        assert float(mirrored[ids[partner]]) == pytest.approx(float(own[id]), abs=0.01)


@pytest.mark.parametrize("id", ["g-n-prn", "c-sn-ls", "li-sl-pg", "g-sn-pg"])
def test_profile_angles_match_the_law_of_cosines(template, id):
    a, b, c = (point(template, name) for name in id.split("-"))
    cosine = (a.dist(b) ** 2 + c.dist(b) ** 2 - a.dist(c) ** 2) / (2 * a.dist(b) * c.dist(b))
    expected = math.degrees(math.acos(cosine))
    assert float(measure(template, template.vertices_mm)[id]) == pytest.approx(expected, abs=0.05)


def test_a_jutting_chin_is_not_folded_onto_a_receding_one(template):
    assert measure(template, moved(template, "pg", [0, 0, 25.0]))["g-sn-pg"] > 180


def test_measurements_on_unassessed_vertices_are_left_out(template):
    assessed = ~template.region("eye_r")
    kept = {each.id for each in measurable(template, assessed)}
    assert {"en_l-ex_l", "n-gn", "ex_l-ch_l"} <= kept
    assert not {"en_r-ex_r", "en_r-en_l", "p_r-p_l", SLANT["l"]} & kept
    assert len(measurable(template, torch.ones_like(assessed))) >= 20


def test_curves_recover_a_known_mean_and_spread():
    generator = torch.Generator().manual_seed(0)
    ages, male = torch.empty(6000).uniform_(2, 40, generator=generator), torch.arange(6000) % 2.0

    def truth(ages, male):
        return 50 + 10 * ages.log() + 6 * male * torch.sigmoid((ages - 14) / 3), 1 + ages / 20

    mean, sd = truth(ages, male)
    subjects = [Subject(age, ("female", "male")[row % 2]) for row, age in enumerate(ages.tolist())]
    grid = torch.tensor([2.0, 5, 10, 20, 40])
    means, sds = fit_curves((mean + sd * torch.randn(6000, generator=generator))[:, None], subjects, grid)
    for sex in (0, 1):
        mean, sd = truth(grid, sex)
        assert ((means[sex, :, 0] - mean) / sd).abs().max() < 0.35
        assert (sds[sex, :, 0] / sd - 1).abs().max() < 0.2


def test_curves_fit_a_cohort_of_one_age_and_sex():
    values = 30 + 2 * torch.randn(300, 1, generator=torch.Generator().manual_seed(0))
    means, sds = fit_curves(values, [Subject(15.0, "male")] * 300, torch.full([3], 15.0))
    assert means.flatten().tolist() == pytest.approx([float(values.mean())] * 6, abs=0.01)
    assert sds.flatten().tolist() == pytest.approx([float(values.std())] * 6, rel=0.02)


def test_fresh_controls_have_standard_z_scores(population, norms):
    people = population.sample(200, torch.Generator().manual_seed(5))
    whole = torch.ones(len(population.template.mirror), dtype=torch.bool)
    z = torch.tensor(
        [
            [each.z for each in compare(norms, population.template, face, whole, subject)]
            for face, subject in zip(people.faces_mm, people.subjects, strict=True)
        ]
    )
    assert z.mean(0).abs().max() < 0.25
    assert (z.std(0) - 1).abs().max() < 0.2


def test_unknown_sex_is_compared_with_both_together(norms):
    (female, female_sd), (male, male_sd), (both, both_sd) = (
        norms.expect("n-gn", 30, sex) for sex in ("female", "male", "unknown")
    )
    assert female < both < male
    assert both_sd > max(female_sd, male_sd)


def test_norms_survive_storage_and_give_the_same_growth_curves(norms):
    curves = growth_curves(Norms.from_tensors(norms.tensors()))
    assert {curve.measurement for curve in curves} == {each.id for each in DEFINITIONS}
    curve = next(curve for curve in curves if (curve.measurement, curve.sex) == ("n-gn", "male"))
    assert (curve.mean[9], curve.sd[9]) == pytest.approx(
        norms.expect("n-gn", curve.ages[9], "male"), abs=0.05
    )


def test_a_measurement_that_a_bundle_lacks_is_left_out(template, norms):
    older = Norms.from_tensors({name: each for name, each in norms.tensors().items() if name != "curve.n-gn"})
    whole = torch.ones(len(template.mirror), dtype=torch.bool)
    ids = [each.id for each in compare(older, template, template.vertices_mm, whole, Subject(30, "male"))]
    assert set(ids) == {each.id for each in DEFINITIONS} - {"n-gn"}


@pytest.mark.parametrize(
    ("name", "damage"),
    [("curve.n-gn", lambda t: t[:, :, 1:]), ("curve.size", torch.neg), ("surface_sd", torch.neg)],
)
def test_impossible_norms_are_rejected(norms, name, damage):
    tensors = norms.tensors()
    with pytest.raises(ValueError, match="measurement norms"):
        Norms.from_tensors({**tensors, name: damage(tensors[name])})
