"""`facescreen train`: from a site's own controls to a bundle."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from facescreen import options

if TYPE_CHECKING:
    from models.cohort.registered import Cohort
    from models.cohort.sources import ModelSource
    from models.result import ModelManifest


@click.command()
@click.argument("manifest", type=options.File)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The bundle to write."
)
@click.option("--name", help="For the model card. [default: the bundle's file name]")
@click.option("--ancestry", help="The controls' ancestry, shown with every result. [default: not stated]")
@options.seed
@options.jobs
@options.cache
@options.plain_errors()
def train(
    manifest: Path,
    out: Path,
    name: str | None,
    ancestry: str | None,
    seed: int,
    jobs: int | None,
    cache: Path | None,
) -> None:
    """Train and calibrate a model on your own unaffected people.

    MANIFEST is a CSV or Excel table with the columns id, scan, age and sex, and optionally person, group
    and diagnosis. Rows with a diagnosis are left out. Run it again to resume.
    """
    from models.bundle.files import check_bundle, save_bundle
    from models.cohort.cache import write_whole
    from models.cohort.controls import CohortTooSmall
    from models.training.site_bundle import fit_site_bundle

    if out.resolve() == manifest.resolve():
        raise click.BadParameter("The bundle would replace the manifest.", param_hint="--out")
    source = options.model_source(None)
    try:
        cohort = _controls(manifest, source, out, options.cache_folder(cache, out), jobs)
        simulated = int(cohort.simulated.sum())
        bundle = fit_site_bundle(
            cohort.as_controls(), source.load(), name or out.stem, ancestry, simulated, seed
        ).bundle
    except CohortTooSmall as error:
        raise options.WrongInput(str(error)) from None
    data = save_bundle(bundle)
    checked = check_bundle(data)
    write_whole(out, data)
    out.chmod(0o644)  # Unlike the cache, it holds nobody's face.
    _describe(checked, out)


def _controls(manifest: Path, source: "ModelSource", out: Path, cache: Path, jobs: int | None) -> "Cohort":
    from models.cohort.assembly import CohortBuilder
    from models.cohort.manifest import read_manifest

    rows, builder = (
        read_manifest(manifest),
        CohortBuilder(lambda entries: options.register(entries, source, cache, jobs)),
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        return builder.for_training(rows, source.load())
    finally:
        # The reasons matter most when too few are left.
        options.list_left_out(builder.left_out, out.with_name(f"{out.stem}.left-out.csv"))


def _describe(manifest: "ModelManifest", out: Path) -> None:
    click.echo(f"Wrote {out}: model {manifest.id} ({manifest.reference} reference)")
    click.echo(f"  Population: {manifest.card.population}")
    click.echo(f"  Ancestry: {manifest.card.ancestry}")
    click.echo(f"  Ages: {manifest.min_age:g} to {manifest.max_age:g}")
    for name, figure in manifest.card.figures.items():
        click.echo(f"  {name}: {figure}")
