from pathlib import Path
from typing import Annotated

import typer

from readroom.bootstrap import setup_django
from readroom.terminal import show_progress_bar

app = typer.Typer()


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="The zip file to create.")]) -> None:
    """Save the database and its files together. The site can keep running."""
    setup_django()
    from studies.core.backups.write import write_backup

    with show_progress_bar("Backing up") as report:
        write_backup(file, report)
    typer.echo(f"Wrote {file}. It holds the images and the site's secret key: keep it safe.")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="The zip file to restore.")]) -> None:
    """Restore a backup into an empty site, on either kind of database."""
    setup_django()
    from django.conf import settings

    from readroom.home import adopt_secret_key
    from readroom.key_check import register_secret_key
    from studies.core.backups.restore import restore_backup

    def adopt_key(key: str) -> None:
        adopt_secret_key(key)
        settings.SECRET_KEY = key

    with show_progress_bar("Restoring") as report:
        restore_backup(file, adopt_key, report)
    typer.echo("Restored. Start the site, or restart it if it is running.")
    register_secret_key()
