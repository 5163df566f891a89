"""One row of everything that a route can name, in the cast's project."""

from django.apps import apps
from django.db import models

from inference.rendering.presets import build_default_scene
from studies.core.tokens import issue_api_token
from studies.datasets.models import DicomServer
from studies.datasets.regions import add_ellipsoid
from studies.datasets.store import load_volume
from studies.design import invitations, links
from studies.design.reader_lists import Invitee
from studies.experiments.denoisers import get_pet_denoisers
from tests.support.scenes import store_ct_volume
from tests.support.site import reserve_port
from tests.support.studies import create_locked_phase, create_small_dataset, make_block

MODELS = {
    "arm": "datasets.Arm",
    "bundle": "design.Bundle",
    "case": "datasets.Case",
    "check": "fidelity.FidelityCheck",
    "comparison": "scenes.Comparison",
    "dataset": "datasets.Dataset",
    "denoiser": "experiments.Denoiser",
    "denoising": "experiments.Denoising",
    "held": "datasets.HeldSeries",
    "import": "datasets.Import",
    "job": "core.Job",
    "payload": "design.Payload",
    "reader": "design.Reader",
    "region": "datasets.Region",
    "rendering": "scenes.Rendering",
    "run": "experiments.TrainingRun",
    "scene": "scenes.StoredScene",
    "server": "datasets.DicomServer",
    "stimulus": "datasets.Stimulus",
    "study": "design.Study",
    "token": "core.ApiToken",
    "training": "scenes.Training",
}


class PopulatedProject:
    def __init__(self, cast):
        self.project = cast.project
        dataset = create_small_dataset(cast.project, cases=2)
        self.phase = create_locked_phase(cast, make_block(dataset))
        [self.reader] = invitations.invite_readers(cast.coordinator, self.phase, [Invitee("One")])
        invitations.set_open_link(cast.coordinator, self.phase, 5)
        self.tokens = links.derive_personal_token(self.reader), links.derive_open_token(self.phase)
        issue_api_token(cast.coordinator, "Script")
        add_ellipsoid(dataset.cases.first(), "Liver", "liver", (16, 16, 16))
        server = DicomServer.objects.create(name="PACS", url=f"http://127.0.0.1:{reserve_port()}")
        cast.project.dicom_servers.add(server)
        get_pet_denoisers(cast.project).filter(file="").delete()
        self.ids = {
            name: self.get_or_create_row(apps.get_model(label)).pk for name, label in MODELS.items()
        }
        ct = store_ct_volume(cast.project)
        self.ids |= {"project": cast.project.pk, "user": cast.statistician.pk, "volume": ct.pk}
        self.scene = build_default_scene(load_volume(ct), "bone")

    def get_or_create_row(self, model):
        """What only a long job would make is a bare row here, which is enough to be refused."""
        if isinstance(self.project, model):
            return self.project
        return model.objects.first() or model.objects.create(
            **{
                field.name: self._make_placeholder(field)
                for field in model._meta.concrete_fields
                if not (field.null or field.blank or field.has_default())
            }
        )

    def _make_placeholder(self, field):
        if field.is_relation:
            return self.get_or_create_row(field.related_model)
        if field.choices:
            return field.choices[0][0]
        return {models.JSONField: {}, models.BooleanField: False}.get(type(field), "bare")
