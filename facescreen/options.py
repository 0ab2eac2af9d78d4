"""What the commands that need no server share: their options, progress bars and error messages."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from facescreen.outputs import InTheWay
from models.result import DEFAULT_THRESHOLD
from models.subject import InvalidField
from models.tables.sheets import InvalidTable

if TYPE_CHECKING:
    from models.cohort.manifest import Entry, LeftOut
    from models.cohort.registered import Cohort
    from models.cohort.sources import ModelSource

# The service's limits: 0.95 typed for 95 would flag everyone, and 100 no one.
MIN_THRESHOLD, MAX_THRESHOLD = 50.0, 99.9
CACHE_FOLDER = "facescreen-cache"
# More of one kind would bury the rest of the output. The CSV lists them all.
MAX_LISTED_PER_REASON = 10

File = click.Path(exists=True, dir_okay=False, path_type=Path)
Folder = click.Path(file_okay=False, path_type=Path)

model = click.option(
    "--model", metavar="FILE", help="A bundle from `facescreen train`. [default: the starter model]"
)


def _checked_threshold(context: click.Context, parameter: click.Parameter, value: float) -> float:
    if not MIN_THRESHOLD <= value <= MAX_THRESHOLD:  # Unlike click's range, this refuses NaN.
        raise click.BadParameter(f"Give a percentile in the range {MIN_THRESHOLD:g} to {MAX_THRESHOLD:g}.")
    return value


threshold = click.option(
    "--threshold",
    type=float,
    callback=_checked_threshold,
    default=DEFAULT_THRESHOLD,
    show_default=True,
    help="The percentile from which a face is flagged.",
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    help="Scans to work on at once. [default: one for each core, up to 8]",
)
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**31),
    default=0,
    show_default=True,
    help="Fixes the splits and the fits.",
)
cache = click.option(
    "--cache", type=Folder, help=f"Where registered faces are kept. [default: {CACHE_FOLDER} beside --out]"
)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn what a user can put right into a message with no traceback."""
    try:
        yield
    except InvalidField as error:
        raise click.BadParameter(error.message, param_hint=f"--{error.field}") from None
    except (InvalidTable, InTheWay) as error:
        raise WrongInput(str(error)) from None
    except OSError as error:
        if error.filename is None:
            raise
        raise click.ClickException(f"Cannot use {error.filename}: {error.strerror}.") from None


class WrongInput(click.ClickException):
    """Wrong usage that the command's synopsis would not help with."""

    exit_code = 2


def model_source(name: str | None) -> "ModelSource":
    """Return the model that `--model` names, once it is known to load."""
    from models.bundle.files import InvalidBundle
    from models.cohort.sources import ModelSource

    source = ModelSource(None if name is None or name == "starter" else Path(name), _device())
    try:
        source.load()
    except InvalidBundle as error:
        raise click.BadParameter(str(error), param_hint="--model") from None
    except OSError as error:
        raise click.BadParameter(f"Cannot read {name}: {error.strerror}.", param_hint="--model") from None
    return source


def _device() -> str:
    from models.device import choose

    name = os.environ.get("FACESCREEN_DEVICE", "").strip() or "auto"
    try:
        choose(name)
    except ValueError as error:
        raise WrongInput(f"FACESCREEN_DEVICE cannot be used. {error}") from None
    return name


def cache_folder(given: Path | None, out: Path) -> Path:
    return given or out.parent / CACHE_FOLDER


def register(
    entries: Sequence["Entry"], source: "ModelSource", folder: Path, jobs: int | None
) -> tuple["Cohort", list["LeftOut"]]:
    from tqdm import tqdm

    from models.cohort.cache import Cache
    from models.cohort.registered import register_cohort

    click.echo(f"Registered faces are kept in {folder}. They identify people: delete it when done.", err=True)
    with tqdm(total=len(entries), desc="Registering", unit="scan", **bar_settings()) as bar:
        return register_cohort(entries, source, Cache(folder), jobs, bar.update)


def bar_settings() -> dict[str, float]:
    """In a log file each redrawing stays, so there are few."""
    return {} if sys.stderr.isatty() else {"mininterval": 30.0, "maxinterval": 60.0}


def list_left_out(rows: Sequence["LeftOut"], path: Path) -> None:
    """Print the rows that were left out and why, and write them all as CSV."""
    from models.tables.writing import write_csv

    rows = sorted(rows, key=lambda each: each.row.number)
    cells = [(each.row.number, each.id, each.refusal.code, each.refusal.message) for each in rows]
    write_csv(path, ("row", "id", "code", "reason"), cells)
    if rows:
        click.echo(f"Left out {len(rows)} row{'s' * (len(rows) != 1)}, all listed in {path}:")
    for code in dict.fromkeys(each.refusal.code for each in rows):
        alike = [each for each in rows if each.refusal.code == code]
        for each in alike[:MAX_LISTED_PER_REASON]:
            click.echo(printable(f"  row {each.row.number}, {each.id}: {code}. {each.refusal.message}"))
        if len(alike) > MAX_LISTED_PER_REASON:
            click.echo(f"  and {len(alike) - MAX_LISTED_PER_REASON} more as {code}")


def printable(text: str) -> str:
    """Keep users' text from moving the cursor or starting a line."""
    return "".join(character if character.isprintable() else " " for character in text)
