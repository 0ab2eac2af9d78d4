from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import click

if TYPE_CHECKING:
    from facescreen.client import Client, Details, Screening

EXIT_CODES = {"refused": 3, "failed": 1}
File = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("scan", type=File)
@click.option("--age", help="In decimal years. Or give both dates.")
@click.option("--sex", required=True, help="female, male, other or unknown.")
@click.option("--birth-date", help="YYYY-MM-DD.")
@click.option("--capture-date", help="YYYY-MM-DD.")
@click.option("--patient-ref", help="Your own reference for the patient.")
@click.option("--units", help="mm, cm, m or in. By default the face's size tells.")
@click.option("--landmarks", type=File, help="Three or more named points, to start the fit.")
@click.option(
    "--url", envvar="FACESCREEN_URL", default="http://127.0.0.1:8000", show_default=True, show_envvar=True
)
@click.option("--key", envvar="FACESCREEN_KEY", required=True, show_envvar=True)
@click.option(
    "--wait", type=click.FloatRange(0), default=300, show_default=True, help="Seconds; 0 only queues it."
)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="Save the result, report and meshes here."
)
@click.option("--json", "as_json", is_flag=True, help="Print the screening's document.")
def submit(
    scan: Path, url: str, key: str, wait: float, out: Path | None, as_json: bool, **details: "Unpack[Details]"
) -> None:
    """Send SCAN to a running service, and print the result.

    Exits 0 when scored or queued, 3 when refused, 2 on wrong usage and 1 on any other failure.
    """
    from facescreen.client import Client, ServiceError, Unreachable

    try:
        with Client(url, key) as client:
            screening = client.submit(scan, **details)
            if wait:
                screening = client.wait(screening.id, wait)
            click.echo(screening.model_dump_json(indent=2) if as_json else screening.summary())
            if out:
                _save(client, screening, out)
    except ServiceError as error:
        raise (click.UsageError if error.status == 422 else click.ClickException)(error.detail) from error
    except (Unreachable, OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error
    raise click.exceptions.Exit(EXIT_CODES.get(screening.status, 0))


def _save(client: "Client", screening: "Screening", folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "result.json").write_text(screening.model_dump_json(indent=2), encoding="utf-8")
    report = ["report.pdf"] if screening.status in ("scored", "refused") else []
    for name in screening.files + report:
        (folder / Path(name).name).write_bytes(client.download(screening.id, name))
