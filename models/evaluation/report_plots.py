"""The charts of the evaluation report."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure

from models.evaluation.metrics import Floats
from models.evaluation.summary import FALSE_POSITIVE_RATES, Subgroup
from models.plotting import COLOURS, png

# A cohort may have hundreds of diagnoses. The table lists them all.
MAX_PLOTTED_SUBGROUPS = 40
MAX_LABEL_CHARACTERS = 36


def roc_picture(families: dict[str, dict[str, Floats]]) -> bytes:
    return png(partial(_roc, families), (5.4 * len(families), 5.4))


def subgroup_picture(subgroups: Sequence[Subgroup], threshold: float) -> bytes:
    largest = sorted(subgroups, key=lambda row: -row.cases - row.controls)[:MAX_PLOTTED_SUBGROUPS]
    shown = [row for row in subgroups if row in largest]
    return png(partial(_subgroups, shown, threshold), (10.8, 1.2 + 0.28 * len(shown)))


def _roc(families: dict[str, dict[str, Floats]], figure: Figure) -> None:
    panels = figure.subplots(1, len(families), squeeze=False)[0]
    for axes, (family, curves) in zip(panels, families.items(), strict=True):
        axes.plot([0, 100], [0, 100], color="#cccccc", lw=1)
        for (name, curve), colour in zip(curves.items(), COLOURS, strict=False):
            style = "--" if name.endswith("classifier") else "-"
            width = 2.6 if name.startswith("Headline") else 1.3
            axes.plot(100 * FALSE_POSITIVE_RATES, 100 * curve, style, color=colour, lw=width, label=name)
        axes.set(title=family, xlabel="Controls flagged (%)", ylabel="Cases flagged (%)", aspect="equal")
        axes.set(xlim=(-1, 101), ylim=(-1, 101))
        axes.legend(loc="lower right", fontsize=9)


def _subgroups(rows: Sequence[Subgroup], threshold: float, figure: Figure) -> None:
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, title, estimates in (
        (left, "Sensitivity (%)", [row.sensitivity for row in rows]),
        (right, "Specificity (%)", [row.specificity for row in rows]),
    ):
        for place, estimate in enumerate(estimates):
            if estimate:
                axes.plot([100 * estimate.low, 100 * estimate.high], [place, place], color=COLOURS[0])
                axes.plot(100 * estimate.value, place, "o", color=COLOURS[0], ms=5)
            if place and rows[place].by != rows[place - 1].by:
                axes.axhline(place - 0.5, color="#dddddd", lw=0.8)
        axes.set_title(title)
    left.set(xlim=(-2, 102), ylim=(len(rows) - 0.5, -0.5))
    left.set_yticks(range(len(rows)), [_label(row) for row in rows])
    right.axvline(threshold, color=COLOURS[1], ls=":")
    right.set_xlabel(f"The dotted line is the intended {threshold:g}%")


def _label(row: Subgroup) -> str:
    return (f"Age {row.name.lower()}" if row.by == "age" else row.name)[:MAX_LABEL_CHARACTERS]
