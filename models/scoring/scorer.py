"""Score a registered face against controls of its age and sex."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from models.result import SCORERS, Score, Sex
from models.scoring.calibration import Standardiser, compress_tail, percentiles
from models.scoring.expected import ExpectedFaces
from models.scoring.panel import Combination, Panel
from models.scoring.reading import Comparison, compare
from models.scoring.variation import NuisanceProjection, Variation
from models.splines import AgeBasis
from models.subject import Subject

COLUMNS = ("headline", *SCORERS)
# The line search tries steps that move the furthest vertex this far: from invisible to grotesque.
TRIAL_STEPS_MM = (0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 11.0, 15.0, 20.0, 30.0)


@dataclass(frozen=True)
class Scores:
    score: Tensor  # (N,)
    percentile: Tensor  # (N,)


@dataclass(frozen=True)
class Assessment:
    headline: Score
    scorers: dict[str, Score]
    reference: Subject  # The one that stood, whose sex is never unknown.
    gradient: Tensor  # (V, 3), of the headline score, per millimetre
    comparison: Comparison
    discount: NuisanceProjection
    # Takes a (V, 3) direction, and returns the t ≥ 0 at which face − t direction scores the controls' median,
    # or as near to it as that line comes.
    step_to_median: Callable[[Tensor], float]

    @property
    def expected_mm(self) -> Tensor:
        """The (V, 3) expected face, rigidly aligned to the face."""
        return self.comparison.expected_mm


@dataclass(frozen=True)
class _Case:
    """A face against one reference."""

    reference: Subject
    context: Tensor  # (1, C)
    comparison: Comparison
    discount: NuisanceProjection
    completions: Tensor  # (R, D)


@dataclass(frozen=True, eq=False)
class Scorer:
    basis: AgeBasis
    expected: ExpectedFaces
    variation: Variation
    panel: Panel
    standardise_scorers: Standardiser
    combination: Combination
    standardise_headline: Standardiser
    held_out: Tensor  # (6, n): each of COLUMNS for the calibration people, ascending

    def expected_face(self, subject: Subject) -> Tensor:
        return self.expected(self.basis([subject])[0])

    # The caller may be in inference mode, and the gradient is needed all the same.
    @torch.inference_mode(False)
    @torch.enable_grad()
    def assess(self, face_mm: Tensor, assessed: Tensor, subject: Subject) -> Assessment:
        """Score a (V, 3) face, in any pose, from its `assessed` vertices alone."""
        face_mm, assessed = face_mm.detach().float().clone().requires_grad_(), assessed.clone()
        cases = [self._case(face_mm, assessed, each) for each in _references(subject)]
        case, scores = min(
            ((case, self._scores([case])[0]) for case in cases), key=lambda pair: pair[1][0].item()
        )
        (gradient,) = torch.autograd.grad(scores[0], face_mm)
        named = {
            name: Score(score=each.score.item(), percentile=each.percentile.item())
            for name, each in self._ranked(scores.detach()[None]).items()
        }
        step = partial(self._step_to_median, case)
        return Assessment(
            named.pop("headline"), named, case.reference, gradient, case.comparison, case.discount, step
        )

    @torch.no_grad()
    def score_many(
        self, faces_mm: Tensor, assessed: Tensor, subjects: Sequence[Subject]
    ) -> dict[str, Scores]:
        """Return each of COLUMNS for (N, V, 3) faces, as `assess` would give it."""
        rows = []
        for face, seen, subject in zip(faces_mm, assessed, subjects, strict=True):
            scores = self._scores([self._case(face.float(), seen, each) for each in _references(subject)])
            rows.append(scores[scores[:, 0].argmin()])
        return self._ranked(torch.stack(rows))

    def standardised(self, raw: Tensor, context: Tensor) -> Tensor:
        """Return the (N, 6) COLUMNS of (N, 5) raw scores, in standard deviations."""
        scores = self.standardise_scorers(raw, context)
        return compress_tail(
            torch.cat([self.standardise_headline(self.combination(scores), context), scores], 1)
        )

    def _case(self, face_mm: Tensor, assessed: Tensor, subject: Subject) -> _Case:
        context = self.basis([subject])
        expected = self.expected(context[0])
        comparison = compare(self.expected.template, self.panel.probes, expected, face_mm.detach(), assessed)
        discount = self.variation.discount(comparison.read(face_mm))
        return _Case(subject, context, comparison, discount, self.variation.completions(discount))

    def _scores(self, cases: Sequence[_Case]) -> Tensor:
        context = torch.cat([case.context for case in cases])
        return self.standardised(self.panel.averaged([case.completions for case in cases], context), context)

    def _ranked(self, scores: Tensor) -> dict[str, Scores]:
        columns = zip(COLUMNS, scores.T.contiguous(), self.held_out, strict=True)
        return {name: Scores(column, percentiles(column, held_out)) for name, column, held_out in columns}

    @torch.no_grad()
    def _step_to_median(self, case: _Case, direction: Tensor) -> float:
        longest = float(direction.norm(dim=1).max())
        if longest == 0:
            return 0.0
        steps = direction.new_tensor(TRIAL_STEPS_MM) / longest
        change = case.discount(case.comparison.evidence(direction))
        context = case.context.expand(len(steps), -1)
        raw = self.panel.averaged([case.completions - step * change for step in steps], context)
        excess = self.standardised(raw, context)[:, 0] - self.held_out[0].median()
        if excess[0] <= 0 or excess.min() > 0:
            return 0.0 if excess[0] <= 0 else float(steps[excess.argmin()])
        after = int((excess <= 0).nonzero()[0])
        part = excess[after - 1] / (excess[after - 1] - excess[after])
        return float(torch.lerp(steps[after - 1], steps[after], part))


def _references(subject: Subject) -> list[Subject]:
    sexes: tuple[Sex, ...] = ("female", "male") if subject.sex == "unknown" else (subject.sex,)
    return [replace(subject, sex=sex) for sex in sexes]
