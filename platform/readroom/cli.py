"""The `readroom` command. It collects the subcommands from `readroom.commands`."""

import pkgutil
import sys
from importlib import import_module

import typer

from inference.errors import InputError
from readroom import commands
from readroom.supervisor import watch_supervisor

app = typer.Typer(
    help="Blinded reader studies of AI-denoised medical images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(import_module(f"{commands.__name__}.{module.name}").app)


@app.callback()
def prepare_process() -> None:
    from readroom.scratch import use_scratch_directory

    use_scratch_directory()


def main() -> None:
    """Run the command line. An input or OS error exits with one line instead of a traceback."""
    watch_supervisor()
    try:
        app(prog_name="readroom")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
