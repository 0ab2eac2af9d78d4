"""The model card of a bundle trained on a site's own controls."""

import math

from models.cohort.controls import Controls
from models.result import DEFAULT_THRESHOLD, ModelCard
from models.scoring.scorer import Scorer


def common_limits(ages: tuple[float, float]) -> list[str]:
    return [
        f"It covers ages {ages[0]:g} to {ages[1]:g} only.",
        "Ancestry other than the reference's, facial surgery or trauma can raise the score.",
        "The ears and the skull are not assessed.",
        "The default threshold flags 5 in 100 unaffected people, so most flags in screening are false.",
        "A low score excludes nothing, and a flag is not a diagnosis.",
        "It has not been clinically validated.",
    ]


def calibration_figures(scorer: Scorer) -> dict[str, str]:
    """The flag rate that n held-out people give follows a beta distribution, whose SD this states."""
    count, rate = scorer.held_out.shape[1], 1 - DEFAULT_THRESHOLD / 100
    points = 100 * math.sqrt(rate * (1 - rate) / (count + 2))
    return {
        "People held out for calibration": f"{count:,}",
        "Controls flagged at the default threshold": f"{rate:.0%}, give or take {points:.1f} points (one SD)",
    }


def cohort_card(
    name: str,
    ancestry: str,
    controls: Controls,
    ages: tuple[float, float],
    scorer: Scorer,
    left_out: int,
    seed: int,
) -> ModelCard:
    sexes = [each.sex for each in dict(zip(controls.people, controls.subjects, strict=True)).values()]
    figures = calibration_figures(scorer) | {"Seed": str(seed)}
    if left_out:
        figures["Scans left out, too far in age from the rest"] = str(left_out)
    return ModelCard(
        name=name,
        population=(
            f"{len(controls):,} scans of {len(sexes):,} unaffected people, {sexes.count('female'):,} female "
            f"and {sexes.count('male'):,} male, chosen by the site that trained this model."
        ),
        ancestry=ancestry,
        people=len(sexes),
        tuned_on="Nothing was tuned on this cohort. The method's settings are those of the starter model.",
        limits=common_limits(ages),
        figures=figures,
    )
