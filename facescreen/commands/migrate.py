import click


@click.command()
def migrate() -> None:
    """Create the database's tables, or bring them up to date."""
    from facescreen import service

    with service.opened_backend(service.read_settings()):
        click.echo("The database is up to date.")
