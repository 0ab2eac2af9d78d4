"""The starter on the public scans. Its settings were chosen on these faces, as its model card says."""

import numpy as np
import pytest
import torch

from benchmarks import realfaces
from benchmarks.damage import DAMAGES
from benchmarks.real import ADULTS, real_scan, upright
from benchmarks.realfaces import STEADY_SD, headline, moved_by
from benchmarks.robustness import drift
from benchmarks.simulated import auc

pytestmark = pytest.mark.usefixtures("shared_data")


def test_real_adults_look_like_controls(starter):
    percentiles = {name: headline(starter.scorer, name).percentile for name in ADULTS}
    assert sum(each >= 95 for each in percentiles.values()) <= 1
    assert 10 < np.median(list(percentiles.values())) < 90
    assert percentiles["3dmd"] < 95


@pytest.mark.parametrize("name", realfaces.WOLF_HIRSCHHORN + realfaces.UNAFFECTED)
def test_only_the_affected_morphs_are_flagged(starter, name):
    assert (headline(starter.scorer, name).percentile >= 95) == name.startswith("wolf")


@pytest.mark.parametrize("name", realfaces.CRANIOSYNOSTOSIS)
def test_craniosynostosis_scores_above_its_control(starter, name):
    assert headline(starter.scorer, name).score > headline(starter.scorer, realfaces.THEIR_CONTROL).score


def test_a_syndromes_shape_raises_every_adults_score(starter):
    before, after = (
        torch.tensor([headline(starter.scorer, name, offset).score for name in ADULTS])
        for offset in (0.0, realfaces.syndrome_offset(starter.scorer))
    )
    assert (after > before).all()
    assert auc(before, after) > 90


def test_a_coarse_copy_scores_as_the_full_scan_does(starter):
    coarse = realfaces.decimated(real_scan("3dmd"), 10_000)
    assert len(coarse.vertices) < 11_000
    assert abs(moved_by(starter.scorer, "3dmd", coarse)) < STEADY_SD
    assert abs(moved_by(starter.scorer, "di3d", real_scan("di3d-6k"))) < STEADY_SD


def test_pose_format_units_and_winding_leave_the_score(starter):
    moves = drift(starter, real_scan("face-only"), realfaces.subject_of("face-only"), 5)
    assert len(moves) == 5
    assert max(score for _, score in moves) <= 0.1


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_to_a_tenth_of_the_face_moves_the_typical_adults_score_little(starter, damage):
    rng, moves = np.random.default_rng(0), []
    for name in ADULTS:
        found = realfaces.registration_of(name)
        spoiled, _ = damage(upright(real_scan(name), found), found.face_mm.numpy(), 0.1, rng)
        moves.append(abs(moved_by(starter.scorer, name, spoiled)))
    assert np.median(moves) < STEADY_SD
    assert max(moves) < 3 * STEADY_SD  # What was hidden may have been what was unusual.
