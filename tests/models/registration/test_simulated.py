"""Registration of simulated faces, whose truth is known."""

import numpy as np
import pytest
import torch
import trimesh

from benchmarks.accuracy import simulated_scans, vertex_error_mm
from benchmarks.misfits import worst_landmark_mm
from benchmarks.robustness import PLANTED, drift, recovered
from harness.faces.damage import DAMAGES, posed
from models.registration.quality import quality_of
from models.result import MM_PER_UNIT
from models.scan import Scan
from models.simulation.conditions import CONDITIONS, plant, plant_condition
from models.simulation.population import load_population
from models.subject import Subject


def error_mm(registration, truth_mm):
    return np.linalg.norm(registration.to_scan(registration.face_mm) - truth_mm, axis=1).mean()


def test_vertices_land_about_a_millimetre_from_the_truth(starter):
    errors = [vertex_error_mm(starter, scan) for scan in simulated_scans(16)]
    assert np.mean(errors) <= 1.1 and max(errors) < 2


@pytest.mark.parametrize(("seed", "affected"), [(583, False), (44, True), (785, True)])
def test_a_first_fit_that_mistakes_one_feature_for_another_is_put_right(starter, seed, affected):
    """With only the first fit, a landmark of each of these faces is 12 to 19 mm off."""
    assert worst_landmark_mm(starter, seed, affected) < 6


def test_pose_format_units_and_winding_change_nothing(starter, scan):
    moves = drift(starter, scan, Subject(30, "male"), 10)
    landmarks_mm, score = np.mean(moves, 0)
    assert len(moves) == 10 and landmarks_mm <= 0.2 and score <= 0.1


@pytest.mark.parametrize("units", MM_PER_UNIT)
@pytest.mark.parametrize(("age", "sex"), [(1.5, "female"), (40.0, "male")])
def test_units_are_told_apart_and_size_is_kept(register, scan_of, units, age, sex):
    face = load_population().mean([Subject(age, sex)])[0]
    scan = scan_of(face)
    found = register(
        Scan(scan.vertices / MM_PER_UNIT[units], scan.triangles), "in" if units == "in" else None
    )
    assert found.units == units
    assert abs(found.face_mm.std(0).norm() / face.std(0).norm() - 1) < 0.025


def test_a_far_origin_and_stray_pieces_change_nothing(register, scan):
    stray = np.random.default_rng(0).normal(0, 5, (300, 3)) + np.repeat([[0, 0, 60], [900, 0, 0]], 150, 0)
    triangles = np.vstack([scan.triangles, len(scan.vertices) + np.arange(300).reshape(-1, 3)])
    found, clean = register(Scan(np.vstack([scan.vertices, stray]) + 1e6, triangles)), register(scan)
    assert (
        error_mm(register(Scan(scan.vertices + 1e6, scan.triangles)), clean.to_scan(clean.face_mm) + 1e6)
        < 0.01
    )
    # Any change of the mesh draws its samples anew, so the two fits differ by chance, and not in accuracy.
    assert error_mm(found, scan.truth_mm + 1e6) < error_mm(clean, scan.truth_mm) + 0.15


def test_a_face_is_found_above_a_body_and_before_a_wall(register, scan):
    body = trimesh.creation.icosphere(3).apply_scale([220, 600, 130]).apply_translation([0, -750, -90])
    wall = trimesh.creation.box([900, 900, 2]).apply_translation([0, 0, -300])
    scene = trimesh.Trimesh(scan.vertices, scan.triangles) + body + wall
    assert error_mm(register(Scan(np.array(scene.vertices), np.array(scene.faces))), scan.truth_mm) < 1.5


def test_a_mirrored_face_gives_the_mirrored_fit(starter, register, face, scan_of):
    scan = scan_of(plant(starter.template, face, "cheek_l", 6))
    found, mirrored = register(scan), register(Scan(scan.vertices * [-1, 1, 1], scan.triangles))
    assert (starter.template.mirrored(found.face_mm) - mirrored.face_mm).norm(dim=1).mean() < 0.4
    assert (found.face_mm - mirrored.face_mm).norm(dim=1).max() > 3


@pytest.mark.parametrize("change", PLANTED)
def test_a_planted_change_is_not_pulled_toward_typical(starter, scan, change):
    assert 0.8 <= recovered(starter, scan, change) <= 1.25


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_severe_face_is_fitted_whole(starter, register, face, scan_of, condition):
    scan = scan_of(plant_condition(starter.template, face, condition, severity=2))
    moved, back = posed(scan, np.random.default_rng(0))
    found = register(moved)
    assert np.linalg.norm(back(found.to_scan(found.face_mm)) - scan.truth_mm, axis=1).mean() < 4
    assert found.assessed.float().mean() > 0.93


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("seed", range(3))
def test_what_covers_the_face_is_found_and_named(starter, register, scan, damage, seed):
    damaged, covered = damage(scan, scan.truth_mm, 0.14, np.random.default_rng(seed))
    found = register(damaged)
    left_out, quality = ~found.assessed.numpy(), quality_of(starter.template, found, [], age_years=30)
    assert left_out[covered].mean() > 0.8 and left_out[~covered].mean() < 0.12
    assert quality.coverage == pytest.approx(1 - left_out.mean(), abs=1e-3)
    assert starter.template.region(*quality.not_assessed)[covered].float().mean() > 0.8
    assert "partly_assessed" in [advice.code for advice in quality.advice]


@pytest.mark.parametrize("size_mm", [5, 10])
def test_a_prominent_forehead_is_not_taken_for_hair(starter, register, face, scan_of, size_mm):
    found = register(scan_of(plant(starter.template, face, "forehead", size_mm)))
    assert found.assessed[starter.template.region("forehead")].float().mean() > 0.99


@pytest.mark.parametrize(
    ("expression", "strength", "named"),
    [
        ("smile", 1.0, "smile"),
        ("jaw_open", 0.6, "jaw_open"),
        ("pucker", 1.0, "pucker"),
        ("smile", 0.3, None),
        ("jaw_open", 0.1, None),
        ("eyes_shut", 1.0, None),
    ],
)
def test_only_a_strong_expression_is_named(starter, register, face, scan_of, expression, strength, named):
    found = register(scan_of(face + strength * starter.prior.expressions_mm[expression]))
    quality = quality_of(starter.template, found, [], age_years=30)
    assert quality.expression == named
    assert ("strong_expression" in [advice.code for advice in quality.advice]) == bool(named)


def test_the_same_scan_gives_the_same_fit(register, scan):
    assert torch.equal(register(scan).face_mm, register(scan).face_mm)
