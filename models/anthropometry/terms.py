"""Human Phenotype Ontology terms suggested by measurements.

Lengths count relative to the face's size, so that a small face is small, and not short in every part.
"""

from collections.abc import Container, Mapping, Sequence
from statistics import fmean

from models.anthropometry.norms import SIZE
from models.anthropometry.rules import RULES, Deviation, Rule
from models.result import Finding, Measurement, Size

# Of a deviation's `z`, what each of its measurements must reach: a term for both eyes needs both.
LEAST_PART = 0.6


def suggest(measurements: Sequence[Measurement], size: Size, normed: Container[str]) -> list[Finding]:
    """Return the terms whose rules hold, strongest first.

    A rule needs its measurements, but for those in `also` that an older bundle has not `normed`.
    """
    by_id = {each.id: each for each in measurements}
    z = {SIZE: size.z} | {
        each.id: each.z if each.relative_z is None else each.relative_z for each in measurements
    }
    held = []
    for rule in RULES:
        needed = [rule.sign, *(each for each in rule.also if all(id in normed for id in each.measurements))]
        if all(_holds(each, z) for each in needed) and not any(_holds(each, z) for each in rule.unless):
            held.append(
                (abs(fmean(z[id] for id in rule.sign.measurements)), _finding(rule, needed, by_id, size))
            )
    strongest: dict[str, Finding] = {}
    for _, finding in sorted(held, key=lambda pair: -pair[0]):
        strongest.setdefault(finding.id, finding)
    return list(strongest.values())


def _holds(deviation: Deviation, z: Mapping[str, float]) -> bool:
    if any(id not in z for id in deviation.measurements):
        return False
    out = [deviation.direction * z[id] for id in deviation.measurements]
    return fmean(out) >= deviation.z and min(out) >= LEAST_PART * deviation.z


def _finding(rule: Rule, held: Sequence[Deviation], by_id: Mapping[str, Measurement], size: Size) -> Finding:
    ids = [id for deviation in held for id in deviation.measurements]
    sentences = [
        f"Face size: {_sds(size.z)} the mean for this age." if id == SIZE else _sentence(by_id[id])
        for id in ids
    ]
    return Finding(
        id=rule.id,
        label=rule.label,
        evidence=" ".join(sentences),
        measurements=[id for id in ids if id in by_id],
    )


def _sentence(each: Measurement) -> str:
    if each.relative_z is None:
        return f"{each.name}: {each.value:.1f}°, {_sds(each.z)} the expected {each.expected:.1f}°."
    return f"{each.name}: {each.value:.1f} mm, {_sds(each.relative_z)} the mean for a face of this size."


def _sds(z: float) -> str:
    return f"{abs(z):.1f} SD {'above' if z > 0 else 'below'}"
