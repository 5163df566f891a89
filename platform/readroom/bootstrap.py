"""Starts Django for the commands that need it."""

import os

from inference.errors import InputError


def use_settings() -> None:
    """Select Readroom's settings, unless `DJANGO_SETTINGS_MODULE` is set."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "readroom.settings")


def setup_django(*, migrate: bool = True, check_key: bool = True) -> None:
    """Load the apps, reach the database, migrate it, and check the secret key against it."""
    import django
    from django.conf import settings
    from django.core.management import call_command
    from django.db import OperationalError, connection
    from filelock import FileLock

    use_settings()
    django.setup()
    from readroom.key_check import register_secret_key, verify_secret_key

    try:
        connection.ensure_connection()
        if migrate:
            with FileLock(settings.HOME / "migrating"):  # commands may be started together
                call_command("migrate", verbosity=0, skip_checks=True)
                if check_key:
                    register_secret_key()
        elif check_key:
            verify_secret_key()
    except OperationalError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The database cannot be used: {cause}") from error


def run_management_command(arguments: list[str]) -> None:
    """Run the Django management command that `arguments` name."""
    from django.core.management import execute_from_command_line

    use_settings()
    execute_from_command_line(["readroom manage", *arguments])
