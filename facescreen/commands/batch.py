"""`facescreen batch`: every scan of a manifest, with no server."""

from collections import Counter
from pathlib import Path

import click

from facescreen import options


@click.command()
@click.argument("manifest", type=options.File)
@click.option("--out", type=options.Folder, required=True, help="For results.csv, and a folder for each id.")
@options.model
@options.threshold
@options.jobs
@options.plain_errors()
def batch(manifest: Path, out: Path, model: str | None, threshold: float, jobs: int | None) -> None:
    """Screen every scan of a manifest, with no server.

    MANIFEST is a CSV or Excel table with the columns id, scan, age and sex. Scan paths are relative to it.
    Exits 0 once every row has an outcome, which for a bad row is a refusal.
    """
    from models.cohort.manifest import read_manifest

    rows = read_manifest(manifest)

    from tqdm import tqdm

    from app.records.wording import SIMULATED_NOTICE
    from facescreen import batches

    results = out / batches.RESULTS_FILE
    if results.resolve() == manifest.resolve():
        raise click.BadParameter("The results would replace the manifest.", param_hint="--out")
    source = options.model_source(model)
    reference = source.load().manifest.ref
    out.mkdir(parents=True, exist_ok=True)
    results.unlink(missing_ok=True)  # If this run is stopped, an older table must not pass for its own.
    running = batches.run(batches.plan(rows, out), source, threshold, jobs)
    lines = list(tqdm(running, total=len(rows), desc="Screening", unit="scan", **options.bar_settings()))
    batches.write_results(results, lines, reference)

    unscored = sorted(
        (line.job.row.row.number, line.job.row.id, line.refusal) for line in lines if line.refusal
    )
    for number, id, refusal in unscored:
        click.echo(options.printable(f"Row {number}, {id}: {refusal.code}. {refusal.message}"))
    counts = Counter(line.status for line in lines)
    flagged = sum(line.result.outlier.flagged for line in lines if line.result)
    click.echo(
        f"{counts['scored']} scored, of which {flagged} flagged; {counts['refused']} refused; "
        f"{counts['failed']} failed. Model {reference.id} ({reference.reference} reference). See {results}"
    )
    if reference.reference == "simulated":
        click.echo(SIMULATED_NOTICE)
