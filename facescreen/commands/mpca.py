"""`facescreen mpca`: the analysis of Farnell et al. on a landmark table or on scans."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from facescreen import options
from models.tables.reading import MissingColumns, column_key, read_table, table_bytes
from models.tables.sheets import InvalidTable

if TYPE_CHECKING:
    from models.pca.specimens import Collection


@click.command()
@click.argument("table", type=options.File)
@click.option("--by", required=True, metavar="COLUMNS", help="What forms the groups, such as country,sex.")
@click.option("--out", type=options.Folder, required=True, help="For the CSV tables and the plots.")
@click.option("--labels", type=options.File, help="For a TPS file: a table with a row for each specimen.")
@click.option("--between", type=click.IntRange(min=1), help="Between-group modes to fit. [default: all]")
@click.option("--within", type=click.IntRange(min=1), help="Within-group modes to fit. [default: up to 40]")
@click.option("--bound", is_flag=True, help="Keep each coefficient within 3 SD.")
@click.option("--keep-size", is_flag=True, help="Remove only position and rotation, not size.")
@options.jobs
@options.cache
@options.plain_errors()
def mpca(
    table: Path,
    by: str,
    out: Path,
    labels: Path | None,
    between: int | None,
    within: int | None,
    bound: bool,
    keep_size: bool,
    jobs: int | None,
    cache: Path | None,
) -> None:
    """Compare groups of shapes by multilevel PCA.

    TABLE has the columns landmark, x, y and optionally z, and its other columns identify the specimen.
    It may also be a TPS file, with --labels, or a manifest of scans.
    """
    from models.pca.analysis import analyse
    from models.pca.outputs import write_tables
    from models.pca.plots import write_plots
    from models.pca.specimens import into_groups

    columns = [name.strip() for name in by.split(",") if name.strip()]
    if not columns:
        raise click.BadParameter("Name at least one column.", param_hint="--by")
    collection = _landmarks(table, labels, columns) or _scans(
        table, columns, options.cache_folder(cache, out), jobs
    )
    if collection.note:
        click.echo(options.printable(collection.note))
    sample = into_groups(collection, columns)
    for what, reason in sample.left_out:
        click.echo(options.printable(f"Left out {what}: {reason.removesuffix('.')}."))
    analysis = analyse(sample, between=between, within=within, bound=bound, scale=not keep_size)
    out.mkdir(parents=True, exist_ok=True)
    write_tables(analysis, out)
    write_plots(analysis, out)
    count, landmarks, dimensions = sample.shapes.shape
    click.echo(
        f"{count} specimens in {len(sample.labels)} groups, with {landmarks} landmarks in {dimensions}D."
    )
    for name in ("between", "within"):
        level = analysis.levels[name]
        click.echo(
            f"{name.capitalize()} groups: total variance {level.modes.variances.sum():.5g}; "
            f"{level.scores.shape[1]} of {len(level.modes)} modes fitted."
        )
    if (smallest := int(sample.groups.bincount().min())) < landmarks * dimensions:
        click.echo(
            f"The smallest group has {smallest} specimens for {landmarks * dimensions} coordinates, "
            "so the groups look further apart than they are."
        )
    click.echo(f"Wrote the tables and plots in {out}")


def _landmarks(table: Path, labels: Path | None, by: list[str]) -> "Collection | None":
    """Return the landmarks that the file holds, or None if it is a manifest."""
    from models.cohort.manifest import SYNONYMS
    from models.pca.specimens import from_long_table, read_long_table
    from models.pca.tps import from_tps, is_tps

    data = table_bytes(table)
    if is_tps(data) != (labels is not None):
        raise click.UsageError(
            "A TPS file needs --labels, a table of its specimens. No other file takes one."
        )
    if labels:
        # Its columns are the user's own, so its header is the row that names those to group by.
        return from_tps(data, read_table(table_bytes(labels), {}, [[column_key(name) for name in by]]))
    try:
        return from_long_table(read_long_table(data))
    except MissingColumns as error:
        try:
            read_table(data, SYNONYMS, [("scan",)])
        except InvalidTable:
            raise error from None
    return None


def _scans(manifest: Path, by: list[str], cache: Path, jobs: int | None) -> "Collection":
    """Return Farnell's 21 landmarks of each registered scan."""
    from models.anatomy import FARNELL_LANDMARKS
    from models.cohort.manifest import manifest_table, rows_of
    from models.cohort.selection import select
    from models.pca.specimens import Collection, Specimen, label_keys

    table = manifest_table(manifest)
    label_keys(table.columns, by)  # Before the wait.
    entries, missed = select(rows_of(table, manifest.parent))
    source = options.model_source(None)
    cohort, refused = options.register(entries, source, cache, jobs)
    template, count = source.load().template, len(FARNELL_LANDMARKS)
    left_out = [(f"row {each.row.number}, {each.id}", each.refusal.message) for each in missed + refused]
    specimens = []
    for entry, face_mm, assessed in zip(cohort.entries, cohort.faces_mm, cohort.assessed, strict=True):
        # Under a hole or hair, a landmark is the prior's guess.
        if assessed[template.landmark_vertices[:count]].any(1).all():
            labels = entry.row.cells | {
                "sex": entry.subject.sex,
                "diagnosis": entry.diagnosis or "unaffected",
            }
            specimens.append(Specimen(entry.id, labels, template.landmarks(face_mm)[:count].tolist()))
        else:
            left_out.append((f"row {entry.row.number}, {entry.id}", "a landmark is missing or covered"))
    return Collection(list(FARNELL_LANDMARKS), table.columns, specimens, left_out)
