from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from sqlalchemy.orm import Session


@click.group()
def clinics() -> None:
    """List and add the clinics, each of which sees only its own screenings."""


@clinics.command("list")
def list_clinics() -> None:
    """List each clinic's name, and its counts of screenings, accounts and keys."""
    from app.core import clinics
    from facescreen import service

    with service.transaction() as db:
        for clinic in clinics.listing(db):
            click.echo(f"{clinic.name}\t{clinic.screenings}\t{clinic.accounts}\t{clinic.keys}")


@clinics.command()
@click.argument("name")
def add(name: str) -> None:
    """Add a clinic to the list."""
    from app.core import access, clinics
    from facescreen import service

    with service.transaction() as db:
        clinics.create(db, access.OPERATOR, name)
    click.echo("Added.")


@contextmanager
def telling_of_new_clinics(db: "Session") -> Iterator[None]:
    """Say so when a command adds a clinic beside others, since its name may be a slip."""
    from app.core import clinics

    before = clinics.names(db)
    yield
    for name in clinics.names(db):
        if before and name not in before:
            click.echo(f"Added the new clinic {name}. The others are: {', '.join(before)}.", err=True)
