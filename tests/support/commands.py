"""Runs the `readroom` command in a subprocess."""

import os
import subprocess
import sys
from functools import cache
from itertools import count

READROOM_COMMAND = [sys.executable, "-P", "-m", "readroom"]


def build_user_environment(**overrides):
    """Return the environment without the tests' settings, updated with `overrides`.

    When the tests run on PostgreSQL and Redis, each `READROOM_HOME` gets its own database on
    both servers, unless `overrides` sets `DATABASE_URL`.
    """
    excluded_prefixes = ("DJANGO_", "READROOM_", "DATABASE_URL", "CELERY_")
    inherited = {
        key: value for key, value in os.environ.items() if not key.startswith(excluded_prefixes)
    }
    if (
        os.environ.get("DATABASE_URL")
        and "READROOM_HOME" in overrides
        and "DATABASE_URL" not in overrides
    ):
        inherited |= _allocate_databases(str(overrides["READROOM_HOME"]))
    return inherited | {key: str(value) for key, value in overrides.items()}


_database_numbers = count(1)


@cache
def _allocate_databases(home):
    import psycopg

    database, broker = os.environ["DATABASE_URL"], os.environ["CELERY_BROKER_URL"]
    number = next(_database_numbers)
    with psycopg.connect(database, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE home{number}")
    return {
        "DATABASE_URL": f"{database.rpartition('/')[0]}/home{number}",
        "CELERY_BROKER_URL": f"{broker.rpartition('/')[0]}/{number}",
    }


def run_readroom(*arguments, check=True, timeout=600, **environment):
    """Run `readroom` in a subprocess. With `check`, assert that its exit status is 0."""
    result = subprocess.run(
        [*READROOM_COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=build_user_environment(**{"READROOM_HOME": os.environ["READROOM_HOME"]} | environment),
    )
    if check:
        assert result.returncode == 0, result.stderr
    return result
