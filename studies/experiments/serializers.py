from typing import Any

from rest_framework import serializers

from inference.denoising.registry import DEFAULT_ENGINE
from inference.volumes.volume import Units
from studies.core.api import JobSerializer
from studies.experiments.denoisers import ENGINES, is_superseded
from studies.experiments.forms import RECIPES, UNITS
from studies.experiments.models import Denoiser, Denoising, TrainingRun
from studies.experiments.runs import PAPER_SHARES
from studies.experiments.simulation import DEFAULT_LESION_COUNT, MAX_CASES, MAX_LESIONS


def _make_float_list_field(max_length: int = 200, **options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.FloatField(), max_length=max_length, **options)


class ProjectFieldSerializer(serializers.Serializer):
    project = serializers.UUIDField()


class DenoiserSerializer(serializers.ModelSerializer):
    ready = serializers.BooleanField()
    superseded = serializers.SerializerMethodField(help_text="An earlier release's bundled model.")

    class Meta:
        model = Denoiser
        fields = [
            "id", "project", "name", "source", "ready", "fwhm_mm", "sha256", "card", "check_job",
            "superseded",
        ]  # fmt: skip

    def get_superseded(self, denoiser: Denoiser) -> bool:
        return is_superseded(denoiser)


class NewGaussianSerializer(ProjectFieldSerializer):
    fwhm_mm = serializers.FloatField()


class NewModelSerializer(ProjectFieldSerializer):
    file = serializers.FileField()
    name = serializers.CharField(max_length=100)
    modality = serializers.ChoiceField(["PET", "render"], default="PET")
    units = serializers.ChoiceField(UNITS, default=Units.SUV.value)
    spacing_mm = _make_float_list_field(min_length=3, max_length=3, required=False)
    training_data = serializers.CharField(max_length=500, default="")
    simulated = serializers.BooleanField(default=False)


class DenoisingSerializer(serializers.ModelSerializer):
    class Meta:
        model = Denoising
        fields = ["id", "arm", "source_arm", "denoiser", "engine", "job"]


class NewDenoisingSerializer(serializers.Serializer):
    dataset = serializers.UUIDField()
    denoiser = serializers.UUIDField()
    source_arm = serializers.UUIDField(required=False, help_text="By default the baseline arm.")
    name = serializers.CharField(max_length=100, default="", help_text="The new arm's name.")
    engine = serializers.ChoiceField(ENGINES, default=DEFAULT_ENGINE)


class NewSimulationSerializer(ProjectFieldSerializer):
    name = serializers.CharField(max_length=150)
    cases = serializers.IntegerField(min_value=1, max_value=MAX_CASES)
    lesions = serializers.IntegerField(
        min_value=0, max_value=MAX_LESIONS, default=DEFAULT_LESION_COUNT
    )
    seed = serializers.IntegerField(min_value=0, max_value=10**9, default=1)


class EvaluationQuery(serializers.Serializer):
    against = serializers.UUIDField(required=False, help_text="An arm; by default the baseline.")
    margin = serializers.FloatField(min_value=1.001, max_value=2, default=1.05)


class ReferenceArmSerializer(serializers.Serializer):
    arm = serializers.UUIDField()


class CountLevelsQuery(serializers.Serializer):
    full_count = serializers.UUIDField(help_text="The arm of training scans with all their counts.")


class MatchSerializer(serializers.Serializer):
    shares = _make_float_list_field(help_text="The three count levels that match best.")
    clinical_nstd = _make_float_list_field()
    training_nstd = _make_float_list_field(
        help_text="The NSTD of the other imported arms in the dataset of `full_count`."
    )
    expected_nstd = _make_float_list_field(
        help_text="The predicted NSTD of the training scans at each share."
    )
    scaled_from = serializers.ListField(
        child=serializers.CharField(), help_text="The names of the arms that noise was scaled from."
    )


class CountLevelsSerializer(serializers.Serializer):
    match = MatchSerializer(allow_null=True, help_text="Null until both arms have liver noise.")
    jobs = JobSerializer(many=True, help_text="While there are any, measurements are missing.")
    cases_without_liver = serializers.DictField(
        child=serializers.IntegerField(),
        help_text="The number of such cases, keyed by dataset name.",
    )


class TrainingRunSerializer(serializers.ModelSerializer):
    class Meta:
        model = TrainingRun
        fields = [
            "id", "project", "name", "source", "dataset", "config", "job", "histories", "denoiser",
        ]  # fmt: skip


class NewTrainingRunSerializer(ProjectFieldSerializer):
    name = serializers.CharField(max_length=100)
    source = serializers.ChoiceField(TrainingRun.Source.choices)  # type: ignore[assignment]
    recipe = serializers.ChoiceField(RECIPES, default="readroom")
    epochs = serializers.IntegerField(min_value=1, max_value=10_000, required=False)
    folds = serializers.IntegerField(min_value=0, max_value=20, default=3)
    patients = serializers.IntegerField(min_value=1, max_value=MAX_CASES, default=27)
    count_shares = _make_float_list_field(default=list(PAPER_SHARES))
    inputs = serializers.ListField(child=serializers.UUIDField(), max_length=200, default=list)
    target = serializers.UUIDField(required=False)
    durations_s = _make_float_list_field(default=list)
