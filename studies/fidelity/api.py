from typing import Any

from drf_spectacular.utils import extend_schema
from pydantic import ValidationError
from rest_framework import mixins, routers, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from inference.errors import InputError
from inference.lesions.settings import LesionSettings
from inference.validation_errors import format_validation_error
from studies.core.access import get_accessible_or_404
from studies.core.models import Role, User
from studies.core.rest import ProjectScopedViewSet
from studies.datasets.models import Arm, Dataset
from studies.experiments.models import Denoiser
from studies.fidelity import checks, insertion
from studies.fidelity.models import FidelityCheck


class LesionSettingsSerializer(serializers.Serializer):
    dataset = serializers.UUIDField()
    arm = serializers.UUIDField(required=False, help_text="By default the baseline arm.")
    diameters_mm = serializers.ListField(child=serializers.FloatField(), required=False)
    contrasts = serializers.ListField(child=serializers.FloatField(), required=False)
    resolution_mm = serializers.FloatField(required=False)
    seed = serializers.IntegerField(required=False)


class NewCheckSerializer(LesionSettingsSerializer):
    denoiser = serializers.UUIDField()
    reference = serializers.UUIDField(
        required=False, help_text="The arm that hot spots are compared with."
    )
    cases = serializers.IntegerField(min_value=1, max_value=checks.MAX_CASES, required=False)
    lesions_of_each_kind = serializers.IntegerField(
        min_value=1, max_value=checks.MAX_LESIONS_PER_KIND, required=False
    )


class NewInsertionSerializer(LesionSettingsSerializer):
    name = serializers.CharField(max_length=150, required=False)
    percent = serializers.IntegerField(min_value=1, max_value=100, required=False)
    most_in_a_case = serializers.IntegerField(
        min_value=1, max_value=insertion.MAX_LESIONS, required=False
    )


class InsertionSerializer(serializers.Serializer):
    dataset = serializers.UUIDField(help_text="The id of the new dataset.")
    job = serializers.UUIDField()


class FidelityCheckSerializer(serializers.ModelSerializer):
    class Meta:
        model = FidelityCheck
        fields = ["id", "dataset", "denoiser_name", "job", "assessment", "provenance", "gallery"]
        read_only_fields = fields


def _resolve_arguments(user: User, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return `arguments` with objects in place of ids, and the lesion settings as `recipe`."""
    dataset = arguments["dataset"] = get_accessible_or_404(
        user, Dataset, arguments["dataset"], Role.COORDINATOR
    )
    arms = Arm.objects.filter(dataset=dataset)
    denoisers = Denoiser.objects.filter(project=dataset.project_id)
    sources: dict[str, Any] = {"arm": arms, "reference": arms, "denoiser": denoisers}
    arguments |= {
        name: get_accessible_or_404(user, sources[name], arguments[name])
        for name in sources.keys() & arguments
    }
    try:
        recipe = LesionSettings(
            **{name: arguments.pop(name) for name in LesionSettings.model_fields.keys() & arguments}
        )
    except ValidationError as error:
        raise InputError(f"{format_validation_error(error)}.") from None
    return arguments | {"user": user, "recipe": recipe}


class FidelityCheckViewSet(
    mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, ProjectScopedViewSet
):
    """What a denoiser does to synthetic lesions. `assessment` is null until the job is done."""

    queryset = FidelityCheck.objects.all()
    serializer_class = FidelityCheckSerializer
    owners = ("dataset",)

    @extend_schema(request=NewCheckSerializer, responses={202: FidelityCheckSerializer})
    def create(self, request: Request) -> Response:
        check = checks.start_check(
            **_resolve_arguments(self.user, self.validate_body(NewCheckSerializer))
        )
        return Response(FidelityCheckSerializer(check).data, status=202)

    def perform_destroy(self, instance: FidelityCheck) -> None:
        checks.delete_check(instance, self.user)


class LesionInsertionViewSet(ProjectScopedViewSet):
    """Creates a copy of a dataset whose scans have synthetic lesions."""

    queryset = Dataset.objects.all()

    @extend_schema(request=NewInsertionSerializer, responses={202: InsertionSerializer})
    def create(self, request: Request) -> Response:
        arguments = _resolve_arguments(self.user, self.validate_body(NewInsertionSerializer))
        dataset, job = insertion.start_lesion_insertion(**arguments)
        return Response({"dataset": dataset.pk, "job": job.pk}, status=202)


router = routers.SimpleRouter()
router.register("fidelity-checks", FidelityCheckViewSet)
router.register("lesion-insertions", LesionInsertionViewSet, basename="lesion-insertion")
