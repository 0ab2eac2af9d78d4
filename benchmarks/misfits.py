"""Counts the simulated faces on which registration mistakes one feature for another."""

import argparse

import numpy as np
import torch

from benchmarks.tables import print_table
from models.bundle.contents import Bundle
from models.bundle.files import load_starter
from models.result import Refused
from models.simulation.conditions import CONDITIONS, plant_condition
from models.simulation.population import load_population
from models.simulation.scans import make_scan

# About the distance from the mouth to the next groove, and several times the usual error.
MISPLACED_MM = 10.0
SEVERITIES = (1.0, 2.0)


def worst_landmark_mm(bundle: Bundle, seed: int, affected: bool) -> float:
    """Return the largest error of a landmark on one simulated person. A refusal counts as infinite."""
    population, rng = load_population(), np.random.default_rng(seed)
    face = population.sample(1, torch.Generator().manual_seed(seed)).faces_mm[0]
    if affected:
        face = plant_condition(population.template, face, rng.choice([*CONDITIONS]), rng.uniform(*SEVERITIES))
    scan = make_scan(population.template, face, rng)
    try:
        found = bundle.registrar.register(scan)
    except Refused:
        return np.inf
    errors_mm = torch.from_numpy(found.to_scan(found.face_mm) - scan.truth_mm)
    return float(bundle.template.landmarks(errors_mm).norm(dim=1).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", type=int, default=1000, help="Of each kind.")
    count, bundle, rows = parser.parse_args().faces, load_starter(), []
    for label, affected in (("Unaffected", False), ("With a planted condition", True)):
        worst = np.array([worst_landmark_mm(bundle, seed, affected) for seed in range(count)])
        refused = int(np.isinf(worst).sum())
        rows.append((label, count, refused, int((worst > MISPLACED_MM).sum()) - refused))
    print_table(["People", "Count", "Refused", f"A landmark is over {MISPLACED_MM:g} mm off"], rows)


if __name__ == "__main__":
    main()
