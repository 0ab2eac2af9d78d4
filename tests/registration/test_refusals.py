import numpy as np
import pytest

from benchmarks.damage import cropped, posed
from benchmarks.nonfaces import half_face, nonfaces
from benchmarks.robustness import verdict
from models.anatomy import LANDMARKS
from models.result import Refused
from models.scan import Scan
from models.simulation.population import load_population
from models.subject import Subject

NAMED = ("ex_r", "ex_l", "prn", "ch_r", "ch_l")


def refusal(register, *arguments, **options):
    with pytest.raises(Refused) as caught:
        register(*arguments, **options)
    return caught.value.refusal


@pytest.fixture(scope="module")
def landmarks(starter, face):
    points = dict(zip(LANDMARKS, starter.template.landmarks(face).double().numpy(), strict=True))
    return {name: points[name] for name in NAMED}


@pytest.fixture(scope="module")
def child_and_parent(scan, scan_of):
    child = scan_of(load_population().mean([Subject(3.0, "female")])[0])
    vertices = np.vstack([scan.vertices, child.vertices + np.array([40, -230, 60])])
    return Scan(vertices, np.vstack([scan.triangles, child.triangles + len(scan.vertices)]))


def test_generated_surfaces_are_refused(starter):
    verdicts = [(kind, verdict(starter, scan)) for kind, scan in nonfaces(20)]
    assert len({kind for kind, _ in verdicts}) == 7
    assert [each for each in verdicts if each[1] not in ("no_face_found", "incomplete_face")] == []


@pytest.mark.parametrize("seed", [(1, 108), (5, 95)], ids=["lower", "upper"])
def test_half_a_face_is_refused_though_the_template_can_be_squeezed_onto_it(register, seed):
    rng = np.random.default_rng(seed)
    assert refusal(register, posed(half_face(rng), rng)[0]).code in ("no_face_found", "incomplete_face")


@pytest.mark.parametrize(
    "vertices",
    [np.eye(3), 100 * np.eye(3), np.zeros((3, 3)), np.outer([0, 1, 2], [1.0, 1, 1]), 1e-20 * np.eye(3)],
    ids=["small", "large", "point", "line", "speck"],
)
def test_a_single_triangle_is_no_face(register, vertices):
    assert refusal(register, Scan(vertices, np.array([[0, 1, 2]]))).code == "no_face_found"


@pytest.mark.parametrize(
    ("toward", "beyond_mm", "region"), [((1, 0, 0), 18, "left cheek"), ((0, -1, 0), 22, "chin")]
)
def test_too_little_face_is_refused_by_region(register, scan, toward, beyond_mm, region):
    refused = refusal(register, cropped(scan, scan.vertices @ toward < beyond_mm))
    assert refused.code == "incomplete_face" and region in refused.message


@pytest.mark.parametrize("factor", [0.02, 1.8, 5.0])
def test_a_face_of_no_human_size_is_not_rescaled(register, scan, factor):
    assert refusal(register, Scan(scan.vertices * factor, scan.triangles)).code == "implausible_size"


def test_stated_units_override_and_wrong_ones_are_named(register, scan):
    in_cm = Scan(scan.vertices / 10, scan.triangles)
    assert register(in_cm, "cm").units == "cm"
    for wrong in ("mm", "in", "m"):
        refused = refusal(register, in_cm, wrong)
        assert refused.code == "implausible_size" and "fit units of cm" in refused.message


def test_two_faces_are_refused_until_landmarks_choose(register, child_and_parent, scan, landmarks):
    assert refusal(register, child_and_parent).code == "several_faces"
    found = register(child_and_parent, landmarks=landmarks)
    assert np.linalg.norm(found.to_scan(found.face_mm) - scan.truth_mm, axis=1).mean() < 1.5


def test_three_rough_landmarks_lead_to_the_unaided_fit(register, scan, landmarks):
    offsets = np.array([[2, 2, 0], [0, -3, 0], [-2, 1, 0]])
    rough = {name: landmarks[name] + offset for name, offset in zip(NAMED, offsets, strict=False)}
    assert (register(scan, landmarks=rough).face_mm - register(scan).face_mm).norm(dim=1).mean() < 0.6


def test_landmarks_off_the_surface_name_lps_against_ras(register, scan, landmarks):
    shift = np.array([20, 60, 0])
    reversed_ = {name: (point + shift) * [-1, -1, 1] for name, point in landmarks.items()}
    refused = refusal(register, Scan(scan.vertices + shift, scan.triangles), landmarks=reversed_)
    assert refused.code == "landmarks_off_surface" and "LPS against RAS" in refused.message


def test_landmarks_with_left_and_right_swapped_are_refused(register, scan, landmarks):
    swapped = dict(zip(("ex_l", "ex_r", "prn", "ch_l", "ch_r"), landmarks.values(), strict=True))
    assert refusal(register, scan, landmarks=swapped).code == "landmarks_mismatch"


def test_a_misnamed_landmark_is_named(register, scan, landmarks):
    misnamed = {name.replace("ex_l", "en_l"): point for name, point in landmarks.items()}
    refused = refusal(register, scan, landmarks=misnamed)
    assert refused.code == "landmarks_mismatch" and "say: en_l." in refused.message


def test_landmarks_do_not_make_a_face_of_something_else(register):
    for _, surface in nonfaces(4):
        around = np.linalg.norm(surface.vertices - surface.vertices[0], axis=1)
        chosen = [0, abs(around - 50).argmin(), abs(around - 70).argmin()]
        points = dict(zip(("prn", "ex_r", "ex_l"), surface.vertices[chosen], strict=True))
        assert refusal(register, surface, landmarks=points).code == "no_face_found"
