"""The bundle of a site's registered controls."""

from models.bundle.contents import Bundle
from models.bundle.files import assemble
from models.cohort.registered import Cohort
from models.training.fit import Report, fit_bundle


def fit_site_bundle(
    cohort: Cohort, starter: Bundle, name: str, ancestry: str | None, seed: int, report: Report
) -> Bundle:
    """Fit on the starter's template and prior. Simulated scans never pass for a real cohort."""
    simulated = int(cohort.simulated.sum())
    ancestry = ancestry or (starter.manifest.card.ancestry if simulated == len(cohort) else "not stated")
    bundle = fit_bundle(
        cohort.as_controls(),
        starter.template,
        starter.prior,
        name=name,
        ancestry=ancestry,
        seed=seed,
        report=report,
    )
    if not simulated:
        return bundle
    manifest = bundle.manifest
    population = f"{manifest.card.population} {simulated:,} of the scans are simulated."
    return assemble(
        bundle.template,
        bundle.prior,
        bundle.scorer,
        bundle.norms,
        reference="simulated",
        ages=(manifest.min_age, manifest.max_age),
        card=manifest.card.model_copy(update={"population": population}),
    )
