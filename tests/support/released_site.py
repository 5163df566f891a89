"""Sites made from the fixture of commit a42604b, which `upgrade/make_fixture.py` describes."""

import html
import json
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

from tests.support.commands import build_user_environment, run_readroom
from tests.support.remote import EMAIL, CoordinatorClient
from tests.support.site import run_site
from tests.support.users import PASSWORD

ARCHIVE_PATH = Path(__file__).parents[1] / "upgrade/a42604b.tar.xz"
PUBLIC_URL = "http://readroom.example.org"


class ReleasedSite:
    """A home directory with the fixture's data, on the database that the test run uses."""

    def __init__(self, directory, source="home"):
        """`source` is "home" for an upgrade in place, or "backup" for `readroom restore`."""
        shutil.unpack_archive(ARCHIVE_PATH, directory, filter="data")
        self.expected = json.loads((directory / "expected.json").read_text())
        self.backup_path = directory / "backup.zip"
        self.home = directory / ("home" if source == "home" else "restored")
        if source == "backup":
            run_readroom("restore", self.backup_path, READROOM_HOME=self.home)
        elif os.environ.get("DATABASE_URL"):
            import psycopg

            (self.home / "readroom.sqlite3").unlink()
            database_url = build_user_environment(READROOM_HOME=self.home)["DATABASE_URL"]
            with psycopg.connect(database_url) as connection:
                connection.execute((directory / "postgresql.sql").read_text())

    @contextmanager
    def serve(self, *options, **environment):
        """Yield a client that has the fixture's API token."""
        with run_site(self.home, "serve", *options, **environment) as url:
            yield CoordinatorClient(url, self.expected["token"])

    def get_study(self, name):
        return next(each for each in self.expected["lists"]["studies"] if each["name"] == name)

    def get_readers(self, study_name):
        """Return the readers of the study's main phase, by label."""
        [phase] = (each for each in self.get_study(study_name)["phases"] if each["kind"] == "main")
        readers = self.expected["lists"]["readers"]
        return {each["label"]: each for each in readers if each["phase"] == phase["id"]}


def submit_sign_in(client):
    client.submit(f"{client.url}/sign-in/", username=EMAIL, password=PASSWORD)


def set_mail_port(client, port):
    """Point the site at a mail server on loopback, through the administrator's page."""
    url = f"{client.url}/site/"
    page = html.unescape(client.send("GET", url).text)
    fields = dict(re.findall(r'<input type="\w+" name="(\w+)" value="([^"]*)"', page))
    page = client.submit(url, **fields | {"mail_port": port, "mail_security": "none"}).text
    assert "Saved." in page
