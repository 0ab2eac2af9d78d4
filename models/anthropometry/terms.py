"""Human Phenotype Ontology terms suggested by measurements.

Lengths count relative to the face's size, so that a small face is small, and not short in every part.
"""

from collections.abc import Container, Mapping, Sequence
from statistics import fmean

from models.anatomy import listed
from models.anthropometry.norms import SIZE
from models.anthropometry.rules import CLEFT_Z, FOUND_CLEFT, RULES, Deviation
from models.result import Finding, Measurement, Size

# Of a deviation's `z`, what each of its measurements must reach: a term for both eyes needs both.
LEAST_PART = 0.6


def suggest(
    measurements: Sequence[Measurement], size: Size, normed: Container[str], clefts: Sequence[str] = ()
) -> list[Finding]:
    """Return the terms whose rules hold, strongest first.

    A rule needs its measurements, but for those in `also` that an older bundle has not `normed`.
    """
    z = {each.id: each.z if each.relative_z is None else each.relative_z for each in measurements}
    measured, sentences = set(z), {each.id: _sentence(each) for each in measurements}
    z[SIZE], sentences[SIZE] = size.z, f"Face size: {_sds(size.z)} the mean for this age."
    if clefts:
        z[FOUND_CLEFT], sentences[FOUND_CLEFT] = CLEFT_Z, f"A groove crosses the {listed(clefts)}."
    held = [
        rule for rule in RULES if _holds(rule.sign, z) and not any(_holds(each, z) for each in rule.unless)
    ]
    findings: dict[str, Finding] = {}
    for rule in sorted(held, key=lambda rule: -abs(fmean(z[id] for id in rule.sign.measurements))):
        also = [each for each in rule.also if all(id in normed for id in each.measurements)]
        if rule.id not in findings and all(_holds(each, z) for each in also):
            ids = dict.fromkeys(id for each in (rule.sign, *also) for id in each.measurements)
            evidence, behind = " ".join(sentences[id] for id in ids), [id for id in ids if id in measured]
            findings[rule.id] = Finding(id=rule.id, label=rule.label, evidence=evidence, measurements=behind)
    return list(findings.values())


def _holds(deviation: Deviation, z: Mapping[str, float]) -> bool:
    if any(id not in z for id in deviation.measurements):
        return False
    out = [deviation.direction * z[id] for id in deviation.measurements]
    return fmean(out) >= deviation.z and min(out) >= LEAST_PART * deviation.z


def _sentence(each: Measurement) -> str:
    if each.relative_z is None:
        return f"{each.name}: {each.value:.1f}°, {_sds(each.z)} the expected {each.expected:.1f}°."
    return f"{each.name}: {each.value:.1f} mm, {_sds(each.relative_z)} the mean for a face of this size."


def _sds(z: float) -> str:
    return f"{abs(z):.1f} SD {'above' if z > 0 else 'below'}"
