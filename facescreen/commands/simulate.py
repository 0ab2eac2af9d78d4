"""`facescreen simulate`: scans of simulated people, with a manifest."""

from pathlib import Path

import click


@click.command()
@click.option("--count", type=click.IntRange(min=1), required=True, help="How many scans to make.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A new or empty folder, for the scans and manifest.csv.",
)
@click.option(
    "--affected",
    type=click.FloatRange(0, 1),
    default=0.2,
    show_default=True,
    help="The part of the scans that have a planted condition. 0 gives controls only.",
)
@click.option(
    "--condition",
    "conditions",
    multiple=True,
    metavar="NAME",
    help="Plant only this condition, such as small_jaw. May be repeated. [default: each in turn]",
)
@click.option(
    "--severity",
    type=click.FloatRange(0, 3, min_open=True),
    default=1.0,
    show_default=True,
    help="Multiplies the planted changes.",
)
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True, help="Picks the people.")
def simulate(
    count: int, out: Path, affected: float, conditions: tuple[str, ...], severity: float, seed: int
) -> None:
    """Make scans of simulated controls and planted conditions.

    No scan is of a real person, and no condition is a real syndrome. Each scan takes about 0.7 MB.
    """
    from tqdm import tqdm

    from models.simulation.conditions import CONDITIONS
    from models.simulation.scans import simulate_cohort
    from models.tables.writing import write_csv

    names = [name.strip().lower().replace("-", "_").replace(" ", "_") for name in conditions]
    if unknown := [name for name in names if name not in CONDITIONS]:
        message = f"{unknown[0]!r} is not one of {', '.join(CONDITIONS)}."
        raise click.BadParameter(message, param_hint="--condition")
    rows = []
    try:
        if out.exists() and any(out.iterdir()):
            raise click.BadParameter(f"{out} is not empty. Give a new or empty folder.", param_hint="--out")
        out.mkdir(parents=True, exist_ok=True)
        samples = simulate_cohort(count, affected, names or list(CONDITIONS), severity, seed)
        for number, sample in enumerate(tqdm(samples, total=count, unit="scan", disable=None), 1):
            id = f"sim{seed}-{number:05d}"
            (out / f"{id}.ply").write_bytes(sample.data)
            rows.append([id, f"{id}.ply", sample.age_years, sample.sex, id, sample.label])
        write_csv(out / "manifest.csv", ["id", "scan", "age", "sex", "person", "diagnosis"], rows)
    except OSError as error:
        raise click.ClickException(f"Could not write to {out}: {error.strerror}.") from error
    click.echo(f"Wrote {count} simulated scan{'s' * (count != 1)} and {out / 'manifest.csv'}")
