import click


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="Put TLS in front before widening it.")
def serve(port: int, host: str) -> None:
    """Run the API and the site; with no broker set, a worker too."""
    from facescreen import service

    settings = service.read_settings()

    def announce(address: str) -> None:
        where = f", with its data in {settings.data_dir}" if settings.database_url is None else ""
        click.echo(f"FaceScreen is at {address}{where}. Ctrl-C stops it.")

    with service.until_stopped(settings), service.bind(host, port) as listener:
        service.run_server(settings, listener, announce)
