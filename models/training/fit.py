"""From registered controls to a calibrated scorer, and to a bundle."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

import torch
from torch import Tensor

from models.anthropometry.norms import fit_norms
from models.bundle.contents import Bundle
from models.bundle.files import assemble
from models.cohort.controls import Controls, age_range, check_cohort, split_by_person, unbroken_rows
from models.flows.fitting import DEFAULT_STOPPING, Sample, Stopping
from models.geometry.template import Template
from models.registration.fitting.prior import Prior
from models.result import SCORERS, Reference
from models.scoring.calibration import compress_tail, fit_standardiser
from models.scoring.expected import ExpectedFaces, fit_expected
from models.scoring.panel import Combination, Panel
from models.scoring.probes import Probes, build_probes
from models.scoring.reading import Reading, compare
from models.scoring.scorer import Scorer
from models.scoring.variation import Variation
from models.splines import AgeBasis
from models.training.card import cohort_card
from models.training.panel import fit_panel
from models.training.variation import fit_variation

# Of people: to train on; to stop the flows and fix each score's location and spread; and to rank against.
SHARES = (0.5, 0.2, 0.3)
HEADLINE_WEIGHTS = {
    "density_flow": 0.15,
    "manifold_flow": 0.1,
    "mpca": 0.2,
    "signature": 0.2,
    "regional": 0.35,
}
HEADLINE_SHARPNESS = 1.0

Report = Callable[[str], None]


def silent(stage: str) -> None:
    """Report nothing."""


def fit_bundle(
    controls: Controls,
    template: Template,
    prior: Prior,
    *,
    name: str,
    ancestry: str,
    seed: int = 0,
    report: Report = silent,
    reference: Reference = "cohort",
    stopping: Stopping = DEFAULT_STOPPING,
) -> Bundle:
    """Fit a bundle for the ages that the controls cover. Raises CohortTooSmall."""
    check_cohort(controls.subjects, controls.people)
    rows = unbroken_rows(controls.ages)
    used = controls if len(rows) == len(controls) else controls.take(rows)
    scorer = fit_scorer(used, template, prior.expressions_mm, seed, report, stopping)
    report("Fitting the measurement norms")
    norms = fit_norms(template, used.faces_mm, used.subjects)
    ages = age_range(used.ages, used.people)
    card = cohort_card(name, ancestry, used, ages, scorer, len(controls) - len(used), seed)
    return assemble(template, prior, scorer, norms, reference=reference, ages=ages, card=card)


def fit_scorer(
    controls: Controls,
    template: Template,
    expressions_mm: Mapping[str, Tensor],
    seed: int = 0,
    report: Report = silent,
    stopping: Stopping = DEFAULT_STOPPING,
) -> Scorer:
    """Fit on the device of the controls' faces."""
    device = controls.faces_mm.device
    learning, *held_out = split_by_person(controls, SHARES, seed)
    # One face from each held-out person, so that ranks are those of independent people.
    parts = [list(chain(*learning)), *([rows[0] for rows in part] for part in held_out)]
    basis = AgeBasis.covering(controls.subjects, device)
    context = basis(controls.subjects)
    contexts, trained_on = [context[rows] for rows in parts], controls.take(parts[0])

    # The randomised SVD takes no generator, so the global one is seeded and then restored.
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        report("Comparing each face with the expected face")
        expected, probes = fit_expected(template, trained_on.faces_mm, contexts[0]), build_probes(template)
        readings = [_read(controls, rows, context, expected, probes) for rows in parts]
        plain = [torch.stack([each.without_pose(each.evidence) for each in part]) for part in readings[:2]]
        variation = fit_variation(template, probes, expressions_mm, plain[0], plain[1], len(learning))
        completed = [_completed(variation, part) for part in readings]
        training, validation = (
            Sample(torch.stack([rows[0] for rows in part]), y)
            for part, y in zip(completed[:2], contexts, strict=False)
        )
        panel = fit_panel(
            trained_on,
            training,
            validation,
            expected,
            probes,
            variation,
            seed=seed,
            stopping=stopping,
            report=report,
        )
    report("Calibrating")
    raw = [panel.averaged(part, y) for part, y in zip(completed[1:], contexts[1:], strict=True)]
    return calibrate(
        basis, expected, variation, panel, Sample(raw[0], contexts[1]), Sample(raw[1], contexts[2])
    )


def calibrate(
    basis: AgeBasis,
    expected: ExpectedFaces,
    variation: Variation,
    panel: Panel,
    validation: Sample,
    calibration: Sample,
) -> Scorer:
    """Return the scorer, given the raw scores of two sets of people that the panel was not trained on."""
    weights = validation.x.new_tensor([HEADLINE_WEIGHTS[name] for name in SCORERS])
    combination = Combination(weights, weights.new_tensor(HEADLINE_SHARPNESS))
    scorers = fit_standardiser(validation.x, validation.context)
    headline = fit_standardiser(combination(scorers(validation.x, validation.context)), validation.context)
    scores = scorers(calibration.x, calibration.context)
    held_out = compress_tail(torch.cat([headline(combination(scores), calibration.context), scores], 1))
    ascending = held_out.T.sort().values.contiguous()
    return Scorer(basis, expected, variation, panel, scorers, combination, headline, ascending)


def _read(
    controls: Controls, rows: Sequence[int], context: Tensor, expected: ExpectedFaces, probes: Probes
) -> list[Reading]:
    faces = ((controls.faces_mm[row], controls.assessed[row], expected(context[row])) for row in rows)
    return [compare(expected.template, probes, mean, face, seen).read(face) for face, seen, mean in faces]


def _completed(variation: Variation, readings: Sequence[Reading]) -> list[Tensor]:
    return [variation.completions(variation.discount(reading)) for reading in readings]
