"""The starter's scores on real faces, and how far damage or a coarser mesh moves them."""

import argparse
from functools import cache, partial

import fast_simplification
import numpy as np
import torch
from torch import Tensor

from benchmarks.damage import DAMAGES
from benchmarks.real import ADULTS, UNAFFECTED, WOLF_HIRSCHHORN, real_scan, subject_of, upright
from benchmarks.simulated import auc, kept, registrar
from benchmarks.tables import print_table
from models.bundle.files import load_starter
from models.geometry.pose import face_size, fit_rigid
from models.registration.registration import Registration
from models.result import DEFAULT_THRESHOLD, Refused, Score
from models.scan import Scan
from models.scoring.scorer import Scorer

CRANIOSYNOSTOSIS, THEIR_CONTROL = ("apert-1", "apert-2", "crouzon-1", "muenke-1"), "control-1"
DAMAGED_SHARES = (0.05, 0.1, 0.15)
STEADY_SD = 0.3


@cache
def registration_of(name: str) -> Registration:
    return registrar().register(real_scan(name))


def headline(scorer: Scorer, name: str, offset_mm: Tensor | float = 0.0) -> Score:
    found = registration_of(name)
    return scorer.assess(found.face_mm + offset_mm, found.assessed, subject_of(name)).headline


def moved_by(scorer: Scorer, name: str, copy: Scan) -> float:
    """Return the score of another copy of a scan, less that of the scan."""
    found = registrar().register(copy)
    score = scorer.assess(found.face_mm, found.assessed, subject_of(name)).headline.score
    return score - headline(scorer, name).score


def syndrome_offset(scorer: Scorer) -> Tensor:
    """Return the older Wolf-Hirschhorn morph, scaled to the expected face's size, minus that face."""
    subject, morph = subject_of(WOLF_HIRSCHHORN[0]), registration_of(WOLF_HIRSCHHORN[0]).face_mm
    expected = scorer.expected_face(subject)
    morph = morph * face_size(expected) / face_size(morph)
    return fit_rigid(morph, expected).apply(morph) - expected


def decimated(scan: Scan, vertices: int) -> Scan:
    reduction = 1 - vertices / len(scan.vertices)
    points, triangles = fast_simplification.simplify(scan.vertices, scan.triangles, reduction)
    return Scan(points, triangles.astype(np.int64))


def damage_moves(scorer: Scorer, name: str, repeats: int) -> dict[str, list[float]]:
    """Return, for each kind of damage, the score's moves at each of DAMAGED_SHARES. A refusal is NaN."""
    found, rng = registration_of(name), np.random.default_rng(ADULTS.index(name))
    scan, moves = upright(real_scan(name), found), {damage.__name__: [] for damage in DAMAGES}
    for damage in DAMAGES:
        for share in DAMAGED_SHARES * repeats:
            try:
                move = moved_by(scorer, name, damage(scan, found.face_mm.numpy(), share, rng)[0])
            except Refused:
                move = np.nan
            moves[damage.__name__].append(move)
    return moves


def _print_groups(scorer: Scorer) -> None:
    def flagged(scores: list[Score]) -> str:
        return f"{sum(each.percentile >= DEFAULT_THRESHOLD for each in scores)} of {len(scores)}"

    adults, offset = [headline(scorer, name) for name in ADULTS], syndrome_offset(scorer)
    changed = [headline(scorer, name, offset) for name in ADULTS]
    before, after = (torch.tensor([each.score for each in group]) for group in (adults, changed))
    control = headline(scorer, THEIR_CONTROL).score
    above = sum(headline(scorer, name).score > control for name in CRANIOSYNOSTOSIS)
    rows = [
        ("Adults flagged", flagged(adults)),
        ("Their median percentile", float(np.median([each.percentile for each in adults]))),
        ("Wolf-Hirschhorn morphs flagged", flagged([headline(scorer, name) for name in WOLF_HIRSCHHORN])),
        ("Unaffected morphs flagged", flagged([headline(scorer, name) for name in UNAFFECTED])),
        ("Apert, Crouzon and Muenke heads above their control", f"{above} of {len(CRANIOSYNOSTOSIS)}"),
        (
            "Adults whose score the Wolf-Hirschhorn offset raises",
            f"{(after > before).sum()} of {len(ADULTS)}",
        ),
        ("Adults flagged with the offset", flagged(changed)),
        ("AUC of the adults with the offset against without (%)", auc(before, after)),
    ]
    print_table(["Real faces", "Result"], rows)


def _print_stability(scorer: Scorer, repeats: int) -> None:
    moves = [
        kept(f"damage {name} {repeats}", partial(damage_moves, scorer, name, repeats)) for name in ADULTS
    ]
    sizes = {kind: np.abs([each[kind] for each in moves]).ravel() for kind in moves[0]}
    copies = [moved_by(scorer, name, decimated(real_scan(name), 10_000)) for name in ("3dmd", "cliniface")]
    copies += [moved_by(scorer, name.split("-")[0], real_scan(name)) for name in ("di3d-6k", "3dmd-10k")]
    rows = [
        (kind, len(each), np.isnan(each).sum(), (each < STEADY_SD).sum(), np.nanmedian(each), np.nanmax(each))
        for kind, each in (sizes | {"coarser mesh": np.abs(copies)}).items()
    ]
    print_table(["Change", "Cases", "Refused", f"Under {STEADY_SD}", "Median move", "Worst"], rows, digits=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    options, scorer = parser.parse_args(), load_starter().scorer
    _print_groups(scorer)
    _print_stability(scorer, options.repeats)


if __name__ == "__main__":
    torch.set_num_threads(1)
    main()
