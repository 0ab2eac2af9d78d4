"""The `facescreen` command line."""

from importlib import import_module

import click

COMMANDS = (
    "demo", "serve", "worker", "keys", "accounts", "models", "migrate", "submit",
    "screen", "change", "batch", "register", "train", "evaluate", "mpca", "simulate",
)  # fmt: skip


class Commands(click.Group):
    """Finds the command NAME as the attribute NAME of `facescreen.commands.NAME`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"facescreen.commands.{cmd_name}"), cmd_name)
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="facescreen")
def main() -> None:
    """Screen 3D face scans for shapes that are unusual for their age and sex.

    A flag suggests a referral. It is never a diagnosis.
    """
