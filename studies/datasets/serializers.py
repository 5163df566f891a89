from functools import cached_property
from typing import Any
from uuid import UUID

from rest_framework import serializers

from inference.volumes.regions import NOISE_RADII_MM
from inference.volumes.volume import Units
from studies.datasets.arms import describe_arm
from studies.datasets.demographics import Demographics, get_demographics_by_case
from studies.datasets.importing import uploads
from studies.datasets.importing.options import ImportOptions, summarize_outcomes
from studies.datasets.models import Arm, Case, Dataset, Import, Region, Stimulus, Subject


class ArmSerializer(serializers.ModelSerializer):
    description = serializers.SerializerMethodField(help_text="What made the arm.")

    class Meta:
        model = Arm
        fields = ["id", "dataset", "name", "origin", "provenance", "description"]

    def get_description(self, arm: Arm) -> str:
        return describe_arm(arm)


class DatasetSerializer(serializers.ModelSerializer):
    arms = ArmSerializer(many=True)
    case_count = serializers.IntegerField(default=0)

    class Meta:
        model = Dataset
        fields = [
            "id", "project", "name", "simulated", "arms", "baseline_arm", "reference_arm",
            "case_count", "created_at",
        ]  # fmt: skip


class DatasetNameSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=150)


class ArmRolesSerializer(serializers.Serializer):
    baseline_arm = serializers.UUIDField(required=False)
    reference_arm = serializers.UUIDField(required=False)


class NewDatasetSerializer(DatasetNameSerializer):
    project = serializers.UUIDField()
    simulated = serializers.BooleanField(default=False)


class SubjectSerializer(serializers.ModelSerializer):
    class Meta:
        model = Subject
        fields = ["id", "label", "sex", "age_years", "weight_kg", "height_m"]


class CaseSerializer(serializers.ModelSerializer):
    subject = SubjectSerializer()

    class Meta:
        model = Case
        fields = [
            "id", "dataset", "label", "subject", "modality", "dose_bq", "correction", "ct_geometry",
        ]  # fmt: skip

    def to_representation(self, instance: Case) -> dict[str, Any]:
        """`subject` has the sex, age, weight and height at this case's scan."""
        data = super().to_representation(instance)
        data["subject"].update(self._demographics_by_case[instance.pk]._asdict())
        return data

    @cached_property
    def _demographics_by_case(self) -> dict[UUID, Demographics]:
        """Read once for a whole page of cases."""
        cases: Any = self.parent.instance if self.parent else [self.instance]
        return get_demographics_by_case(Case.objects.filter(pk__in=[case.pk for case in cases]))


class StimulusSerializer(serializers.ModelSerializer):
    class Meta:
        model = Stimulus
        fields = [
            "id", "case", "arm", "kind", "units", "suv_problem", "stale", "sha256", "geometry",
            "provenance",
        ]  # fmt: skip


class RegionSerializer(serializers.ModelSerializer):
    class Meta:
        model = Region
        fields = ["id", "case", "name", "kind", "origin", "voxel_count", "volume_ml"]


def _make_vector_field(min_value: float, **options: Any) -> serializers.ListField:
    number = serializers.FloatField(min_value=min_value, max_value=1e5)
    return serializers.ListField(child=number, min_length=3, max_length=3, **options)


class EllipsoidSerializer(serializers.Serializer):
    case = serializers.UUIDField()
    kind = serializers.ChoiceField(Region.Kind.choices)
    centre_mm = _make_vector_field(-1e5, help_text="In DICOM's patient coordinates (LPS).")
    radii_mm = _make_vector_field(0.1, default=list(NOISE_RADII_MM))
    threshold_percent = serializers.FloatField(
        min_value=0, max_value=100, default=0, help_text="Of the maximum inside the ellipsoid."
    )


class CorrectionSerializer(serializers.Serializer):
    weight_kg = serializers.FloatField(required=False)
    height_m = serializers.FloatField(required=False)
    sex = serializers.CharField(required=False, help_text="M, F or O")
    dose_mbq = serializers.FloatField(required=False)
    half_life_s = serializers.FloatField(required=False)
    uptake_min = serializers.FloatField(required=False)
    units = serializers.CharField(required=False, help_text="BQML or GML")
    decay_correction = serializers.CharField(required=False, help_text="START, ADMIN or NONE")


class OptionsSerializer(serializers.Serializer):
    arm = serializers.CharField(max_length=100, required=False)
    arm_folders = serializers.BooleanField(required=False)
    keep_names = serializers.BooleanField(required=False)
    file_units = serializers.ChoiceField(list(map(str, Units)), required=False)
    time_frame = serializers.IntegerField(min_value=1, max_value=100_000, required=False)
    case = serializers.UUIDField(required=False, help_text="The case of all masks, and of a CT.")
    region_kind = serializers.ChoiceField(Region.Kind.choices, required=False)


def parse_import_options(data: dict[str, Any]) -> ImportOptions:
    """Return the import options among the validated fields `data`."""
    return ImportOptions(**{key: data[key] for key in ImportOptions.model_fields if key in data})


class FileSerializer(OptionsSerializer):
    file = serializers.FileField(help_text="An archive, or one image file.")
    preview = serializers.BooleanField(
        default=False, help_text="Stop arms made elsewhere at a preview, until they are confirmed."
    )


class UploadSerializer(OptionsSerializer):
    dataset = serializers.UUIDField()
    name = serializers.CharField(max_length=255, help_text="The file's name, for its ending.")
    size_bytes = serializers.IntegerField(min_value=1)


class ConfirmationSerializer(serializers.Serializer):
    arm_names = serializers.ListField(child=serializers.CharField(), default=list)


class ImportSerializer(serializers.ModelSerializer):
    summary = serializers.SerializerMethodField()
    part_bytes = serializers.SerializerMethodField()

    class Meta:
        model = Import
        fields = [
            "id",
            "dataset",
            "state",
            "job",
            "size_bytes",
            "part_bytes",
            "summary",
            "outcomes",
        ]

    def get_summary(self, file_import: Import) -> str:
        return summarize_outcomes(file_import.outcomes)

    def get_part_bytes(self, file_import: Import) -> int:
        return uploads.PART_BYTES


class ServerChoiceSerializer(serializers.Serializer):
    server = serializers.UUIDField()


class ServerSerializer(serializers.Serializer):
    id = serializers.UUIDField()
    name = serializers.CharField()
    accepts_results = serializers.BooleanField()


class SearchSerializer(ServerChoiceSerializer):
    patient_id = serializers.CharField(max_length=64, required=False)
    patient_name = serializers.CharField(max_length=64, required=False)
    accession_number = serializers.CharField(max_length=16, required=False)
    modality = serializers.CharField(max_length=16, required=False)
    from_date = serializers.DateField(required=False)
    to_date = serializers.DateField(required=False)


class SeriesSerializer(serializers.Serializer):
    study_uid = serializers.RegexField(r"^[\d.]{1,64}$")
    series_uid = serializers.RegexField(r"^[\d.]{1,64}$")


class FoundSeriesSerializer(SeriesSerializer):
    patient_id = serializers.CharField()
    patient_name = serializers.CharField()
    date = serializers.CharField()
    modality = serializers.CharField()
    description = serializers.CharField()
    images = serializers.CharField()


class PullSerializer(ServerChoiceSerializer):
    series = SeriesSerializer(many=True)
    arm = serializers.CharField(max_length=100, default="")
