"""`facescreen evaluate`: how well the method, or one bundle, does on a cohort."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from facescreen import options

if TYPE_CHECKING:
    from models.cohort.manifest import LeftOut
    from models.cohort.registered import Cohort
    from models.cohort.sources import ModelSource
    from models.evaluation.study import Evaluation


@click.command()
@click.argument("manifest", type=options.File)
@click.option("--out", type=options.Folder, required=True, help="For report.html and the CSV tables.")
@click.option("--full", is_flag=True, help="Fill every cell of the paper's tables. It takes far longer.")
@click.option("--model", metavar="FILE", help="Evaluate this bundle, or `starter`, instead of fitting.")
@options.threshold
@options.seed
@options.jobs
@options.cache
@options.plain_errors()
def evaluate(
    manifest: Path,
    out: Path,
    full: bool,
    model: str | None,
    threshold: float,
    seed: int,
    jobs: int | None,
    cache: Path | None,
) -> None:
    """Measure sensitivity, specificity and AUC on a cohort.

    MANIFEST is as for `train`, with a diagnosis for each affected person. Over five 80/20 splits it fits
    our scorers and those of Bannister et al., at 1,000 vertices and 10 manifold dimensions.
    Run it again to resume.
    """
    if full and model:
        raise click.UsageError("--full fits the paper's models, and --model fits nothing. Give only one.")

    from models.evaluation import report, report_csv, summary
    from models.evaluation.study import evaluate_bundle

    source, cache = options.model_source(model), options.cache_folder(cache, out)
    cohort, missed = _cohort(manifest, source, model is None, out, cache, jobs)
    evaluation = evaluate_bundle(cohort, source.load()) if model else _fit(cohort, source, cache, full, seed)
    report_csv.write_tables(evaluation, threshold, out)
    (out / "report.html").write_text(report.render(evaluation, threshold, missed, seed), encoding="utf-8")
    everyone = summary.subgroups(evaluation, threshold)[0]
    click.echo(f"Tested {everyone.controls} controls and {everyone.cases} cases. With 95% intervals:")
    figures = {"Sensitivity": everyone.sensitivity, "Specificity": everyone.specificity, "AUC": everyone.auc}
    for name, estimate in figures.items():
        click.echo(f"  {name:<12} {report.in_words(estimate)}")
    click.echo(f"Wrote {out / 'report.html'} and the CSV tables beside it")


def _cohort(
    manifest: Path, source: "ModelSource", fitting: bool, out: Path, cache: Path, jobs: int | None
) -> tuple["Cohort", list["LeftOut"]]:
    from models.cohort.assembly import CohortBuilder
    from models.cohort.controls import CohortTooSmall
    from models.cohort.manifest import read_manifest
    from models.evaluation.splits import check_splittable

    rows, builder = (
        read_manifest(manifest),
        CohortBuilder(lambda entries: options.register(entries, source, cache, jobs)),
    )
    out.mkdir(parents=True, exist_ok=True)
    (out / "report.html").unlink(missing_ok=True)  # If this run is stopped, it must not pass for its own.
    try:
        if fitting:
            cohort = builder.for_cross_validation(rows, source.load().manifest, check_splittable)
        else:
            cohort = builder.for_testing(rows, source.load().manifest)
    except CohortTooSmall as error:
        raise options.WrongInput(str(error)) from None
    finally:
        options.list_left_out(builder.left_out, out / "left_out.csv")
    if not cohort:
        raise options.WrongInput("No scan is left to evaluate.")
    return cohort, builder.left_out


def _fit(cohort: "Cohort", source: "ModelSource", cache: Path, full: bool, seed: int) -> "Evaluation":
    from tqdm import tqdm

    from models.cohort.cache import Cache
    from models.evaluation.study import cross_validate, fits_needed

    with tqdm(total=fits_needed(cohort, full), desc="Fitting", unit="model", **options.bar_settings()) as bar:
        return cross_validate(cohort, source.load(), Cache(cache), bar.update, full=full, seed=seed)
