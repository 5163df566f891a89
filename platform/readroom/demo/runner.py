"""Runs the demo: builds the PET studies before the site starts, and the survey after."""

import secrets
import threading
import webbrowser
from pathlib import Path

import typer
from django.conf import settings
from django.urls import reverse

from inference.errors import InputError
from readroom.demo import pet, survey
from studies.core.accounts import needs_setup
from studies.core.models import Project, User
from studies.core.projects import create_project
from studies.core.tokens import hash_token
from studies.design.invitations import invite_readers
from studies.design.links import get_personal_path
from studies.design.models import Study
from studies.design.reader_lists import Invitee
from studies.scenes.models import StoredScene

EMAIL = "demo@example.org"


class DemoRunner:
    """Each step reuses what an earlier run built, so the demo can be stopped and restarted."""

    def __init__(self, scans: Path | None) -> None:
        self.password = secrets.token_hex(8)
        self.user = User.objects.filter(email=EMAIL).first() or User.objects.create_user(
            EMAIL, name="Demo coordinator", is_admin=needs_setup()
        )
        self.user.set_password(self.password)
        self.user.save()
        # The directory's name may identify a patient, so only its hash is stored.
        name = f"Demo on your scans {hash_token(str(scans.resolve()))[:4]}" if scans else "Demo"
        existing = Project.objects.filter(name=name, memberships__user=self.user).first()
        self.project = existing or create_project(self.user, name)
        self.open_study, self.finished = pet.build_pet_studies(self.project, self.user, scans)

    def start_demo(self, *, open_browser: bool) -> None:
        """Print the sign-in details and links, and build the survey in a background thread."""
        sign_in = f"{settings.LOCAL_URL}{reverse('core:sign-in')}"
        results = reverse("results:overview", args=[self.finished.pk])
        typer.echo(
            f"\nSign in:           {sign_in}\n"
            f"  Email:           {EMAIL}\n"
            f"  Password:        {self.password}\n"
            f"Read PET scans:    {self._get_reader_link(self.open_study)}\n"
            f"Finished study:    {settings.LOCAL_URL}{results}\n\n"
            "Links to the live view and to a rendering survey follow. Press Ctrl+C to stop."
        )
        threading.Thread(target=self._add_survey, daemon=True).start()
        if open_browser:  # a browser in the terminal would hold this thread until it is closed
            threading.Thread(target=webbrowser.open, args=[sign_in], daemon=True).start()

    def _add_survey(self) -> None:
        try:
            rendering = survey.start_survey_rendering(self.project, self.user)
            scenes = StoredScene.objects.filter(volume__case__dataset__project=self.project)
            if scene := scenes.first():
                typer.echo(f"Live view:         {settings.LOCAL_URL}{scene.get_absolute_url()}")
            study = survey.create_survey_study(rendering, self.user)
            typer.echo(f"Read renderings:   {self._get_reader_link(study)}")
        except InputError as error:
            typer.echo(f"The rendering survey was not made. {error}", err=True)

    def _get_reader_link(self, study: Study) -> str:
        phase = study.main_phase
        if phase is None or phase.ended_at:
            return "(the study has been closed)"
        reader = phase.readers.filter(revoked_at=None).first()
        reader = reader or invite_readers(self.user, phase, [Invitee(email=EMAIL)])[0]
        return settings.LOCAL_URL + get_personal_path(reader)
