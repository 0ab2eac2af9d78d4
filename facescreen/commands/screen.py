"""`facescreen screen`: one scan, with no server."""

from pathlib import Path
from uuid import uuid4

import click

from facescreen import options
from models.subject import Subject, parse_age, parse_sex, parse_units

EXIT_REFUSED = 3


@click.command()
@click.argument("scan", type=options.File)
@click.option("--age", required=True, metavar="YEARS", help="In decimal years, such as 7.5.")
@click.option("--sex", required=True, metavar="SEX", help="female, male, other or unknown.")
@click.option("--units", metavar="UNITS", help="mm, cm, m or in. By default the face's size tells.")
@click.option("--landmarks", type=options.File, help="Three or more named points, to start the fit.")
@options.model
@options.threshold
@click.option("--patient-ref", help="Your own reference for the patient, shown on the report.")
@click.option("--out", type=options.Folder, help="Write result.json, report.pdf and the heatmaps here.")
@click.option("--json", "as_json", is_flag=True, help="Print the screening's document instead of words.")
@options.plain_errors()
def screen(
    scan: Path,
    age: str,
    sex: str,
    units: str | None,
    landmarks: Path | None,
    model: str | None,
    threshold: float,
    patient_ref: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Screen one scan, with no server.

    SCAN is an OBJ, PLY, STL, GLB or OFF file, plain, gzipped or in a zip.
    Exits 0 when scored, flagged or not; 3 when refused; 2 on wrong usage.
    """
    from app.core.text import one_line

    subject, stated_units = Subject(parse_age(age), parse_sex(sex)), parse_units(units) if units else None
    patient_ref = one_line("patient-ref", patient_ref)

    from app.records.record import Record
    from facescreen.local import Request, screen_file, write_files
    from facescreen.terminal import describe

    bundle = options.model_source(model).load()
    request = Request(str(uuid4()), scan, subject, stated_units, landmarks, threshold, patient_ref)
    screening, files = screen_file(request, bundle)
    document, record = screening.model_dump_json(indent=2), Record.of(screening, bundle.manifest)
    click.echo(document if as_json else describe(record))
    if out:
        from app.records.pdf import report_pdf

        write_files(out, document, files | {"report.pdf": report_pdf(record, files)})
        click.echo(
            f"Wrote result.json, report.pdf{''.join(f', {name}' for name in files)} in {out}", err=True
        )
    if screening.refusal:
        raise click.exceptions.Exit(EXIT_REFUSED)
