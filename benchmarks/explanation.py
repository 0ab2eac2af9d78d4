"""How well the explanation names planted changes, how quiet it is on controls, and what it costs.

Every face goes through the whole pipeline as a remeshed, noisy, posed scan.

    python -m benchmarks.explanation [--data ../shared/data] [--people 20] [--controls 300]
"""

import argparse
import csv
import json
import statistics
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
import zstandard
from torch import Tensor

from models.bundle import Bundle, load_starter
from models.pipeline import screen, warm_up
from models.result import Result
from models.starter.conditions import plant
from models.starter.population import load_population
from models.starter.scans import make_scan
from models.subject import Subject, parse_sex
from models.template import Template

CHANGES = ("chin", "nose", "forehead", "midface", "cheek_l", "cheek_r")
SIZES_MM = (5.0, 8.0)
BUMP_SD_MM = 13.0
SEED = 61
CACHE = Path(".cache/explanation")
Screen = Callable[[bytes, Subject], Result | None]


def screened(bundle: Bundle, data: bytes, subject: Subject) -> Result | None:
    return screen(data, subject, bundle).result


def cached(bundle: Bundle) -> Screen:
    """Return a screening whose results are kept on disk until the scan, the bundle or the code changes."""
    sources = b"".join(path.read_bytes() for path in sorted(Path("models").rglob("*.py")))
    folder = CACHE / f"{bundle.manifest.id}-{zlib.crc32(sources):08x}"
    folder.mkdir(parents=True, exist_ok=True)

    def run(data: bytes, subject: Subject) -> Result | None:
        path = folder / f"{zlib.crc32(data + repr(subject).encode()):08x}.json"
        if not path.exists():
            result = screened(bundle, data, subject)
            path.write_text(result.model_dump_json() if result else "null")
        stored = json.loads(path.read_text())
        return Result(**stored) if stored else None

    return run


def people(count: int, seed: int) -> Iterator[tuple[Tensor, Subject]]:
    generator = torch.Generator().manual_seed(seed)
    for _ in range(count):
        person = load_population().sample(1, generator)
        yield person.faces_mm[0], Subject(person.ages[0], person.sexes[0])


def broad(template: Template, change: str) -> Tensor:
    """The simulator's changes. Those of chin and forehead are wide, much as normal variation is."""
    return plant(template, torch.zeros_like(template.vertices_mm), change, 1.0)


def round_bump(template: Template, change: str) -> Tensor:
    """A Gaussian bump along the normals, on the crest of the simulator's change."""
    vertices, crest = template.vertices_mm, broad(template, change).norm(dim=1).argmax()
    field = torch.exp(-0.5 * ((vertices - vertices[crest]) / BUMP_SD_MM).square().sum(1, keepdim=True))
    field = field * template.normals(vertices)
    return field + template.mirrored(field) if change == "midface" else field


def named_first(
    run: Screen, count: int, size_mm: float, shape: Callable[[Template, str], Tensor]
) -> dict[str, list[bool]]:
    """Plant each change in `count` people, outward and inward by turns. A refusal counts as a miss."""
    template, rng = load_population().template, np.random.default_rng(SEED)
    hits = defaultdict(list)
    for index, (face, subject) in enumerate(people(count * len(CHANGES), SEED)):
        change, sign = CHANGES[index % len(CHANGES)], (-1) ** (index // len(CHANGES))
        result = run(make_scan(template, face + sign * size_mm * shape(template, change), rng).ply(), subject)
        first = result.regions[0] if result else None
        hits[change].append(first is not None and first.name == change and first.offset_mm * sign > 0)
    return hits


def controls(run: Screen, count: int) -> list[Result]:
    template, rng = load_population().template, np.random.default_rng(SEED)
    results = (
        run(make_scan(template, face, rng).ply(), subject) for face, subject in people(count, SEED + 1)
    )
    return [result for result in results if result]


def real_adults(run: Screen, data: Path) -> list[Result]:
    with (data / "scans" / "adults.csv").open() as file:
        rows = list(csv.DictReader(file))
    subjects = [Subject(float(row["age"]), parse_sex(row["sex"])) for row in rows]
    results = map(run, ((data / "scans" / row["scan"]).read_bytes() for row in rows), subjects)
    return [result for result in results if result]


def cost(bundle: Bundle, data: Path) -> Iterator[tuple[str, str]]:
    warm_up(bundle)
    scan = (data / "scans" / "3dmd.obj").read_bytes()
    outcomes = [screen(scan, Subject(35, "male"), bundle) for _ in range(7)]
    median = statistics.median(each.result.timings_ms["explain"] for each in outcomes if each.result)
    yield "Explanation and files for 3dmd.obj, one thread", f"{median:.0f} ms"
    files = outcomes[0].files.values()
    whole, packed = sum(map(len, files)), sum(len(zstandard.compress(each)) for each in files)
    yield "Its files", f"{whole / 1e6:.2f} MB, or {packed / 1e6:.2f} MB compressed"


def share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / max(len(hits), 1):.0%})"


def figures(bundle: Bundle, options: argparse.Namespace) -> Iterator[tuple[str, str]]:
    run = cached(bundle)
    for (name, shape), size_mm in product({"round": round_bump, "broad": broad}.items(), SIZES_MM):
        hits = named_first(run, options.people, size_mm, shape)
        each = ", ".join(f"{change} {sum(found)}" for change, found in hits.items())
        overall = share([hit for found in hits.values() for hit in found])
        yield f"Right region, side and sign first, {name} {size_mm:g} mm change", f"{overall}: {each}"
    quiet = [not result.findings for result in controls(run, options.controls)]
    yield "Simulated controls with no suggested term", share(quiet)
    if options.data.is_dir():
        adults = real_adults(partial(screened, bundle), options.data)
        yield "Real adults with no suggested term", share([not result.findings for result in adults])
        z = np.array([each.z for result in adults for each in result.measurements])
        yield "Root mean square z-score of the real adults' measurements", f"{np.sqrt(np.mean(z**2)):.2f}"
        yield from cost(bundle, options.data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--people", type=int, default=20, help="for each change and size")
    parser.add_argument("--controls", type=int, default=300)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print("| Figure | Measured |\n|---|---|")
    for name, value in figures(load_starter(), options):
        print(f"| {name} | {value} |", flush=True)


if __name__ == "__main__":
    main()
