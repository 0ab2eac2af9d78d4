"""A face among other things: a second face, a wall, an inner wall, or only points."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks import scenes
from harness.faces.real import real_scan
from models.anatomy import LANDMARKS
from models.registration.locating import walls
from models.registration.locating.clutter import eigenvalues_exceed
from models.registration.locating.search import GuessRanker
from models.scan import Scan
from models.simulation.population import load_population
from models.subject import Subject
from tests.models.registration.test_refusals import refusal

MAN = Subject(30, "male")


@pytest.fixture(scope="module")
def child(scan_of):
    return scan_of(load_population().mean([Subject(3.0, "female")])[0])


def resized(scan, factor):
    return Scan(scan.vertices * factor, scan.triangles)


@pytest.mark.parametrize(("first", "second"), [(1, 1), (0.7, 1.6)], ids=["true sizes", "far apart in size"])
@pytest.mark.parametrize("placing", scenes.PLACINGS)
def test_two_faces_are_refused(register, scan, child, placing, first, second):
    scene = scenes.together(resized(child, first), resized(scan, second), placing, np.random.default_rng(1))
    assert refusal(register, scene).code == "several_faces"


def test_a_face_fused_with_another_is_refused(register, scan, child):
    scene = scenes.together(child, scan, "touching", np.random.default_rng(2))
    assert refusal(register, scenes.fused(scene, len(child.vertices))).code == "several_faces"


def test_a_severely_affected_child_is_not_passed_over_for_the_adult(register, shared_data):
    child, adult = (scenes.real_face(name)[0] for name in ("crouzon-1", "hairnet"))
    assert (
        refusal(register, scenes.together(child, adult, "lap", np.random.default_rng(0))).code
        == "several_faces"
    )


@pytest.mark.parametrize("number", [34, 97, 172], ids=["tiny and severe", "severe and touching", "touching"])
def test_a_second_face_that_is_hard_to_see_is_found(register, shared_data, number):
    assert refusal(register, scenes.two_faces(8, number)[2]).code == "several_faces"


@pytest.mark.parametrize(
    "names", [("ex_r", "ex_l", "prn"), ("ex_r", "en_r", "ex_l")], ids=["apart", "in line"]
)
def test_landmarks_choose_between_two_faces(starter, register, scan, child, face, names):
    points = dict(zip(LANDMARKS, starter.template.landmarks(face).double().numpy(), strict=True))
    both = scenes.joined(scan, Scan(child.vertices + np.array([40, -230, 60]), child.triangles))
    found = register(both, landmarks={name: points[name] for name in names})
    assert np.linalg.norm(found.to_scan(found.face_mm) - scan.truth_mm, axis=1).mean() < 1.5


@pytest.fixture(scope="module")
def plain(register, scan):
    return register(scan)


@pytest.mark.parametrize("export", scenes.EXPORTS)
def test_surroundings_and_exports_keep_the_face_and_its_score(starter, register, scan, plain, export):
    moved, back = scenes.exported(scan, export)
    found = register(moved)
    heights = (back(found.to_scan(found.face_mm)) - plain.to_scan(plain.face_mm)) * starter.template.normals(
        plain.face_mm
    ).numpy()
    assert abs(heights.sum(1).mean()) < 0.1  # The inner wall, or a mixture of the two, would lie lower.
    scores = [
        starter.scorer.assess(each.face_mm, each.assessed, MAN).headline.score for each in (found, plain)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.3)


@pytest.mark.parametrize("name", ["face-only", "control-1", "apert-2", "crouzon-1"])
def test_even_a_severe_face_is_found_without_the_slow_search(register, shared_data, monkeypatch, name):
    monkeypatch.delattr(GuessRanker, "at_every_roll")
    assert register(real_scan(name)).assessed.float().mean() > 0.95


def test_a_whole_head_with_a_copy_straight_behind_it_is_peeled(register, shared_data):
    head = scenes.real_face("hairnet")[0]
    found, plain = register(scenes.extruded(head, np.random.default_rng(0), mm=2)), register(head)
    assert found.assessed.float().mean() > 0.97
    assert (found.face_mm - plain.face_mm).norm(dim=1).mean() < 0.5


def test_a_noisy_single_wall_is_not_peeled(register, scan, monkeypatch):
    noisy = Scan(scan.vertices + np.random.default_rng(0).normal(0, 0.4, scan.vertices.shape), scan.triangles)
    found = register(noisy)
    monkeypatch.setattr(walls, "SETTINGS", replace(walls.SETTINGS, min_thickness_mm=np.inf))
    assert found.face_mm.equal(register(noisy).face_mm)


@pytest.mark.parametrize(("reach_mm", "speck_mm"), [(200, 2), (1200, 5)])
def test_a_cloud_of_specks_does_not_hide_the_face(register, scan, reach_mm, speck_mm):
    rng = np.random.default_rng(0)
    corners = rng.uniform(-reach_mm, reach_mm, (50_000, 1, 3)) + rng.normal(0, speck_mm, (50_000, 3, 3))
    found = register(scenes.joined(scan, Scan(corners.reshape(-1, 3), np.arange(150_000).reshape(-1, 3))))
    assert np.linalg.norm(found.to_scan(found.face_mm) - scan.truth_mm, axis=1).mean() < 1.7


def test_the_bound_on_eigenvalues_agrees_with_an_eigensolver():
    halves = torch.randn(2000, 3, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    expected = np.linalg.eigvalsh((halves @ halves.mT).numpy())[:, 0] > 0.4
    assert 0.3 < expected.mean() < 0.7
    assert eigenvalues_exceed(halves @ halves.mT, 0.4).tolist() == expected.tolist()


def test_a_sparse_cloud_is_refused(register, scan):
    sparse = scenes.sampled(scan, np.random.default_rng(0), per_mm2=0.03, noise_mm=0)
    assert "too far apart" in refusal(register, sparse).message


def test_a_phones_cloud_is_registered(register, shared_data):
    found = register(real_scan("point-cloud"))
    assert found.units == "m" and found.assessed.float().mean() > 0.85
