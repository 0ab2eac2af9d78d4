"""Human Phenotype Ontology terms suggested by measurements.

Each rule follows its term's definition in the ontology. Terms that a blink would produce, and those
defined by bone or by the ears, have no rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from models.result import Finding, Measurement

# The ontology's definitions say 2 SD, which with this many rules most unaffected people reach somewhere.
# At 2.6 SD one measurement in a hundred does, and so about one person in eight.
SUGGEST_Z = 2.6
DEFINITION_Z = 2.0
LOW, HIGH = -1, 1


@dataclass(frozen=True)
class Rule:
    """Holds when one of `measurements` is SUGGEST_Z out in `direction`, and all are DEFINITION_Z out."""

    id: str
    label: str
    direction: int
    measurements: tuple[str, ...]


FISSURE_LENGTHS = ("en_r-ex_r", "en_l-ex_l")
FISSURE_SLANTS = ("en_r-ex_r-en_l", "en_l-ex_l-en_r")
RULES = (
    Rule("HP:0000316", "Hypertelorism", HIGH, ("p_r-p_l",)),
    Rule("HP:0000601", "Hypotelorism", LOW, ("p_r-p_l",)),
    Rule("HP:0000506", "Telecanthus", HIGH, ("en_r-en_l",)),
    Rule("HP:0000637", "Long palpebral fissure", HIGH, FISSURE_LENGTHS),
    Rule("HP:0012745", "Short palpebral fissure", LOW, FISSURE_LENGTHS),
    Rule("HP:0000582", "Upslanted palpebral fissure", HIGH, FISSURE_SLANTS),
    Rule("HP:0000494", "Downslanted palpebral fissures", LOW, FISSURE_SLANTS),
    Rule("HP:0000426", "Prominent nasal bridge", HIGH, ("n-en_r-en_l",)),
    Rule("HP:0005280", "Depressed nasal bridge", LOW, ("n-en_r-en_l",)),
    Rule("HP:0003189", "Long nose", HIGH, ("n-sn",)),
    Rule("HP:0003196", "Short nose", LOW, ("n-sn",)),
    Rule("HP:0000448", "Prominent nose", HIGH, ("sn-prn",)),
    Rule("HP:0000437", "Depressed nasal tip", LOW, ("sn-prn",)),
    Rule("HP:0000445", "Wide nose", HIGH, ("al_r-al_l",)),
    Rule("HP:0000460", "Narrow nose", LOW, ("al_r-al_l",)),
    Rule("HP:0000343", "Long philtrum", HIGH, ("sn-ls",)),
    Rule("HP:0000322", "Short philtrum", LOW, ("sn-ls",)),
    Rule("HP:0000215", "Thick upper lip vermilion", HIGH, ("ls-sto",)),
    Rule("HP:0000219", "Thin upper lip vermilion", LOW, ("ls-sto",)),
    Rule("HP:0000179", "Thick lower lip vermilion", HIGH, ("sto-li",)),
    Rule("HP:0010282", "Thin lower lip vermilion", LOW, ("sto-li",)),
    Rule("HP:0000154", "Wide mouth", HIGH, ("ch_r-ch_l",)),
    Rule("HP:0000160", "Narrow mouth", LOW, ("ch_r-ch_l",)),
    Rule("HP:0400000", "Tall chin", HIGH, ("li-gn",)),
    Rule("HP:0000331", "Short chin", LOW, ("li-gn",)),
    Rule("HP:0000278", "Retrognathia", LOW, ("g-sn-pg",)),
    Rule("HP:0000276", "Long face", HIGH, ("n-gn",)),
    Rule("HP:0011219", "Short face", LOW, ("n-gn",)),
)


def suggest(measurements: Sequence[Measurement]) -> list[Finding]:
    """Return the terms whose rules hold, strongest first. A rule needs all of its measurements."""
    by_id = {each.id: each for each in measurements}
    held = []
    for rule in RULES:
        if all(id in by_id for id in rule.measurements):
            evidence = [by_id[id] for id in rule.measurements]
            out = [rule.direction * each.z for each in evidence]
            if max(out) >= SUGGEST_Z and min(out) >= DEFINITION_Z:
                held.append((max(out), _finding(rule, evidence)))
    return [finding for _, finding in sorted(held, key=lambda pair: -pair[0])]


def _finding(rule: Rule, evidence: Sequence[Measurement]) -> Finding:
    sentences = []
    for each in evidence:
        unit, side = " mm" if each.unit == "mm" else "°", "above" if each.z > 0 else "below"
        sentences.append(
            f"{each.name}: {each.value:.1f}{unit}, "
            f"{abs(each.z):.1f} SD {side} the expected {each.expected:.1f}{unit}."
        )
    return Finding(
        id=rule.id, label=rule.label, evidence=" ".join(sentences), measurements=[*rule.measurements]
    )
