"""An evaluation as one HTML page that needs no other file, and names no one."""

import base64
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files

import jinja2

from models.cohort.manifest import LeftOut
from models.evaluation import summary
from models.evaluation.metrics import Estimate
from models.evaluation.paper_tables import NAMES
from models.evaluation.report_csv import case_label
from models.evaluation.report_plots import roc_picture, subgroup_picture
from models.evaluation.study import Evaluation
from models.evaluation.summary import Spread


@dataclass(frozen=True)
class Grid:
    """A table laid out as in the paper."""

    labels: list[str]
    columns: list[str]
    rows: dict[tuple[str, ...], list[Spread | None]]


def render(evaluation: Evaluation, threshold: float, left_out: Sequence[LeftOut], seed: int) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters.update(estimate=in_words, spread=_spread, embedded=_embedded)
    page = environment.from_string(files("models.evaluation").joinpath("report.html").read_text("utf-8"))
    subgroups, curves = summary.subgroups(evaluation, threshold), summary.roc_curves(evaluation)
    scorers = {
        summary.SCORER_NAMES.get(name, name): (
            summary.pooled_area(evaluation, scores),
            summary.area_over_splits(evaluation, scores),
        )
        for name, scores in evaluation.scores.items()
    }
    return page.render(
        evaluation=evaluation,
        threshold=f"{threshold:g}",
        seed=seed,
        version=version("facescreen"),
        subgroups=subgroups,
        subgroup_picture=subgroup_picture(subgroups, threshold),
        scorers=scorers,
        roc_picture=roc_picture(curves) if curves else None,
        grids={table: _grid(evaluation, table) for table in (2, 3, 4)},
        left_out=_left_out(left_out),
    )


def in_words(estimate: Estimate | None) -> str:
    if estimate is None:
        return "–"
    return f"{100 * estimate.value:.1f}% ({100 * estimate.low:.1f} to {100 * estimate.high:.1f})"


def _spread(spread: Spread | None) -> str:
    if spread is None:
        return "no cases to test"
    return f"{100 * spread.mean:.1f}" + ("" if spread.sd is None else f" ({100 * spread.sd:.1f})")


def _embedded(picture: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(picture).decode()


def _grid(evaluation: Evaluation, table: int) -> Grid:
    columns: dict[str, None] = {}
    rows: dict[tuple[str, ...], list[Spread | None]] = {}
    for cell, scores in evaluation.paper.items():
        if cell.table == table:
            setting = {2: [case_label(evaluation, cell)], 3: [], 4: [f"{cell.vertices:,}"]}[table]
            rows.setdefault((NAMES[cell.kind], *setting), []).append(
                summary.area_over_splits(evaluation, scores)
            )
            size = f"{cell.dimensions} dimension{'s' * (cell.dimensions != 1)}"
            columns[size if cell.dimensions else f"{cell.vertices:,} vertices"] = None
    return Grid(["Model", *{2: ["Cases trained on"], 3: [], 4: ["Vertices"]}[table]], list(columns), rows)


def _left_out(rows: Sequence[LeftOut]) -> list[tuple[str, int]]:
    return Counter(each.refusal.code for each in rows).most_common()
