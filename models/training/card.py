"""The model card of a bundle trained on a site's own controls."""

from scipy.stats import beta

from models.cohort.controls import MIN_PEOPLE_IN_A_GROUP, Controls, age_range
from models.result import DEFAULT_THRESHOLD, ModelCard, ModelManifest
from models.training.adaptation import Adaptation


def common_limits(ages: tuple[float, float]) -> list[str]:
    return [
        f"It covers ages {ages[0]:g} to {ages[1]:g} only.",
        "Ancestry other than the reference's, facial surgery or trauma can raise the score.",
        "The ears and the skull are not assessed.",
        "The default threshold flags 5 in 100 unaffected people, so most flags in screening are false.",
        "A low score excludes nothing, and a flag is not a diagnosis.",
        "It has not been clinically validated.",
    ]


def flag_rate_interval(count: int) -> tuple[float, float]:
    """Return the 95% interval of the part of new controls that are flagged at the default threshold.

    The part above the k-th highest of n people follows Beta(k, n + 1 − k), whatever their distribution.
    """
    above = (count + 1) * (1 - DEFAULT_THRESHOLD / 100)
    low, high = beta.interval(0.95, above, count + 1 - above)
    return float(low), float(high)


def cohort_card(
    name: str,
    ancestry: str | None,
    controls: Controls,
    parent: ModelManifest,
    adapted: Adaptation,
    simulated: int,
    seed: int,
) -> ModelCard:
    sexes = [each.sex for each in dict(zip(controls.people, controls.subjects, strict=True)).values()]
    population = (
        f"{len(controls):,} scans of {len(sexes):,} unaffected people, {sexes.count('female'):,} female "
        f"and {sexes.count('male'):,} male, chosen by the site that trained this model."
    )
    return ModelCard(
        name=name,
        population=f"{population} {simulated:,} of the scans are simulated." if simulated else population,
        ancestry=ancestry or (parent.card.ancestry if simulated == len(controls) else "not stated"),
        people=len(sexes),
        tuned_on="Nothing was tuned on this cohort. The method's settings are those of the starter model.",
        limits=common_limits(age_range(controls.ages)),
        figures=_figures(controls, parent, adapted) | {"Seed": str(seed)},
    )


def _figures(controls: Controls, parent: ModelManifest, adapted: Adaptation) -> dict[str, str]:
    calibration = adapted.scorer.whole
    count = calibration.held_out.shape[1]
    low, high = flag_rate_interval(count)
    figures = {
        "Adapted from": f"{parent.card.name} ({parent.id}; {parent.reference} reference)",
        "People who set the percentiles": f"{count:,}",
        "Flag rate at the default threshold": f"{low:.1%} to {high:.1%} of unaffected people (95% interval)",
        "Highest threshold": f"{calibration.max_threshold:g}",
        "Scans that stand out": str(len(adapted.standouts)),
    }
    if groups := controls.groups():
        figures["Groups"] = ", ".join(f"{group} ({size:,} people)" for group, size in groups.items())
    # The card travels, so it counts a small group and does not name it.
    if small := {each.group for each in controls.subjects if each.group} - groups.keys():
        figures["Groups with no reference of their own"] = (
            f"{len(small)}: that needs two groups or more, of {MIN_PEOPLE_IN_A_GROUP} people each"
        )
    return figures
