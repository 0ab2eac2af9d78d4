"""How the flag rate, the AUC and the cost of fitting change with the number of simulated controls."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

import numpy as np
import torch

from benchmarks.detection import aucs
from benchmarks.simulated import changed, flag_rate, kept, scored
from benchmarks.tables import print_table
from models.bundle.files import load_bundle, load_starter, save_bundle
from models.simulation.conditions import CONDITIONS
from models.simulation.population import load_population
from models.starter.controls import simulated_controls
from models.training.fit import fit_bundle

REPEATS = {200: 8, 500: 8, 2500: 2}  # Each is on other people.
CONTROLS_SEED, CASES_SEED = 1, 2


def fit(size: int, repeat: int) -> tuple[bytes, float, float]:
    """Return a bundle, the processor seconds that fitting it took, and this process's peak in GB."""
    torch.set_num_threads(1)
    starter, controls = load_starter(), simulated_controls(load_population(), size, seed=size + repeat)
    start = time.process_time()
    bundle = fit_bundle(controls, starter.template, starter.prior, name="Benchmark", ancestry="simulated")
    seconds = time.process_time() - start
    return save_bundle(bundle), seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure(size: int, repeat: int, controls: int, cases: int) -> tuple[float, float, float, float]:
    # The fork server is small, so a child's peak is its own.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        data, seconds, gigabytes = pool.submit(fit, size, repeat).result()
    scorer, people = load_bundle(data).scorer, simulated_controls(load_population(), cases, CASES_SEED)
    tested = {name: replace(people, faces_mm=changed(people.faces_mm, name)) for name in CONDITIONS}
    tested["none"] = simulated_controls(load_population(), controls, CONTROLS_SEED)
    scores = {name: scored(scorer, each)["headline"] for name, each in tested.items()}
    mean_auc = np.mean(list(aucs({name: each.score for name, each in scores.items()}).values()))
    return flag_rate(scores["none"].percentile), float(mean_auc), seconds, gigabytes


def _spread(values: np.ndarray) -> str:
    return f"{values.mean():.1f}" + (
        f" ({values.min():.1f} to {values.max():.1f})" if len(values) > 1 else ""
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--controls", type=int, default=1000)
    parser.add_argument("--cases", type=int, default=50)
    options, rows = parser.parse_args(), []
    for size, repeats in REPEATS.items():
        runs = [partial(measure, size, repeat, options.controls, options.cases) for repeat in range(repeats)]
        flagged, auc, seconds, gigabytes = np.array([kept(f"cohort {run.args}", run) for run in runs]).T
        rows.append((size, repeats, _spread(flagged), _spread(auc), round(seconds.mean()), gigabytes.max()))
    print_table(["Controls", "Cohorts", "Flagged (%)", "Mean AUC (%)", "Fit (s)", "Peak memory (GB)"], rows)


if __name__ == "__main__":
    torch.set_num_threads(1)
    main()
