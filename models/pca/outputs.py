"""The analysis as CSV tables."""

from dataclasses import astuple
from itertools import zip_longest
from pathlib import Path

import torch

from models.pca.analysis import Analysis
from models.tables.writing import write_csv

SHOWN_SD = (-2, 0, 2)


def write_tables(analysis: Analysis, folder: Path) -> None:
    sample, levels = analysis.sample, analysis.levels
    # Past a covariance's rank, its eigenvalues are zero.
    eigenvalues = zip_longest(*(level.modes.variances.tolist() for level in levels.values()), fillvalue=0.0)
    write_csv(
        folder / "eigenvalues.csv", ("mode", *levels), ((n, *row) for n, row in enumerate(eigenvalues, 1))
    )
    write_csv(
        folder / "errors.csv",
        ("model", "between_modes", "modes", "mean", "sd", "maximum"),
        map(astuple, analysis.errors),
    )
    write_csv(folder / "left_out.csv", ("what", "reason"), sample.left_out)
    _write_modes(analysis, folder)
    _write_scores(analysis, folder)


def _write_modes(analysis: Analysis, folder: Path) -> None:
    sample = analysis.sample
    rows = (
        (name, mode + 1, sd, landmark, *point)
        for name, level in analysis.levels.items()
        for mode in range(level.scores.shape[1])
        for sd in SHOWN_SD
        for landmark, point in zip(sample.landmarks, level.shape(mode, sd).tolist(), strict=True)
    )
    write_csv(
        folder / "modes.csv", ("level", "mode", "sd", "landmark", *"xyz"[: sample.shapes.shape[2]]), rows
    )


def _write_scores(analysis: Analysis, folder: Path) -> None:
    sample, levels = analysis.sample, analysis.levels
    columns = [
        f"{name}_{mode + 1}" for name, level in levels.items() for mode in range(level.scores.shape[1])
    ]
    groups = sample.group_names
    scores = torch.cat([level.scores for level in levels.values()], 1).tolist()
    specimens = zip(sample.names, sample.groups.tolist(), scores, strict=True)
    write_csv(
        folder / "scores.csv",
        ("specimen", "group", *columns),
        ((name, groups[group], *row) for name, group, row in specimens),
    )
    centroids = torch.cat([level.centroids for level in levels.values()], 1).tolist()
    sized = zip(groups, sample.groups.bincount().tolist(), centroids, strict=True)
    write_csv(
        folder / "centroids.csv",
        ("group", "specimens", *columns),
        ((name, size, *row) for name, size, row in sized),
    )
