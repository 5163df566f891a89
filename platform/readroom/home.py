"""The home directory, which holds a site's state and its secret key."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from inference.errors import InputError


def get_home_directory() -> Path:
    """Return the home directory, creating it if necessary."""
    home = Path(os.environ.get("READROOM_HOME") or user_data_path("readroom", appauthor=False))
    home = home.expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def load_secret_key(home: Path) -> str:
    """Return the key in `home`, generating it on first use."""
    path = home / "secret-key"
    if not path.exists():
        # Linking a finished file lets processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=home) as temp_file, suppress(FileExistsError):
            temp_file.write(secrets.token_urlsafe(48))
            temp_file.flush()
            os.fsync(temp_file.fileno())
            os.link(temp_file.name, path)
    key = path.read_text(errors="replace")
    if len(key) < 50:
        raise InputError(
            f"The secret key in {path} has fewer than 50 characters. Put the original key there, "
            "or delete the file to have a new key generated."
        )
    return key


def adopt_secret_key(key: str) -> None:
    """Store the key of a restored backup, from which its readers' links derive."""
    from studies.core.tokens import strip_key

    if strip_key(os.environ.get("READROOM_SECRET_KEY") or key) != strip_key(key):
        raise InputError(
            "READROOM_SECRET_KEY is not the backup's key. Set it to the text of `secret-key` in "
            "the backup, which is a zip file."
        )
    path = get_home_directory() / "secret-key"
    path.touch(mode=0o600)
    path.write_text(key)


def use_demo_home() -> None:
    """Give the demo a separate home, unless `READROOM_HOME` is set."""
    if not os.environ.get("READROOM_HOME"):
        os.environ["READROOM_HOME"] = str(get_home_directory() / "demo")
