"""The packed images that browsers receive."""

from django.db import models
from django.db.models.signals import post_delete

from studies.core.models import UUIDModel
from studies.datasets.models import Case, Stimulus, delete_files
from studies.design.models.studies import FrozenStimulus


class Bundle(UUIDModel):
    """Some of a case's stimuli, packed alike. Every phase that shows just those shares it."""

    PROJECT_PATH = "case__dataset__project"

    case = models.ForeignKey(Case, models.CASCADE, related_name="+")
    key = models.CharField(max_length=64, unique=True, help_text="A hash of what it was made from.")
    layout = models.JSONField(help_text="How a browser reads any of its payloads.")
    grid = models.JSONField(null=True, help_text="Where its voxels lie. Readers never get this.")
    ct = models.FileField(blank=True)

    def __str__(self) -> str:
        return f"Bundle of {self.case}"


class Payload(UUIDModel):
    """The bytes that a browser receives for one stimulus."""

    PROJECT_PATH = "bundle__case__dataset__project"

    bundle = models.ForeignKey(Bundle, models.CASCADE, related_name="payloads")
    stimulus = models.ForeignKey(Stimulus, models.CASCADE, related_name="+")
    file = models.FileField()

    def __str__(self) -> str:
        return f"Payload of {self.stimulus}"


class Prepared(models.Model):
    """A frozen stimulus that is ready to be shown."""

    frozen = models.OneToOneField(
        FrozenStimulus, models.CASCADE, primary_key=True, related_name="prepared"
    )
    payload = models.ForeignKey(Payload, models.CASCADE, related_name="uses")

    def __str__(self) -> str:
        return str(self.frozen)


for owner in (Bundle, Payload):
    post_delete.connect(delete_files, owner)
