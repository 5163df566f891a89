from collections.abc import Callable
from typing import Any, ClassVar

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from studies.core.access import get_all_accessible_or_404
from studies.core.models import Role
from studies.core.rest import ProjectScopedViewSet
from studies.scenes.denoisers.comparisons import load_evaluation, start_comparison
from studies.scenes.denoisers.trainings import RECIPE_CHOICES, start_training
from studies.scenes.models import Comparison, Trainee, Training
from studies.scenes.scenes import get_renderable_volumes

COMMON_FIELDS = ["id", "project", "name", "volumes", "views", "side", "plan", "job", "created_at"]


def build_option_field() -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, required=False, write_only=True)


class TraineeSerializer(serializers.ModelSerializer):
    class Meta:
        model = Trainee
        fields = ["id", "name", "plan", "history", "range_test", "denoiser"]


class ExperimentSerializer(serializers.ModelSerializer):
    volumes = serializers.ListField(child=serializers.UUIDField(), min_length=1, max_length=1000)
    views, side = build_option_field(), build_option_field()


class RenderTrainingSerializer(ExperimentSerializer):
    recipes = serializers.ListField(
        child=serializers.ChoiceField(list(RECIPE_CHOICES)), min_length=1, write_only=True
    )
    epochs = build_option_field()
    converged = serializers.BooleanField(required=False, write_only=True)
    range_test = serializers.BooleanField(required=False, write_only=True)
    trainees = TraineeSerializer(many=True, read_only=True)

    class Meta:
        model = Training
        fields = [*COMMON_FIELDS, "recipes", "epochs", "converged", "range_test", "trainees"]
        read_only_fields = ["project", "plan", "job"]


class RenderComparisonSerializer(ExperimentSerializer):
    filters = serializers.ListField(child=serializers.CharField(max_length=50), max_length=30)
    reference_spp = build_option_field()

    class Meta:
        model = Comparison
        fields = [*COMMON_FIELDS, "filters", "reference_spp"]
        read_only_fields = ["project", "plan", "job"]


class RenderExperimentViewSet(
    mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.CreateModelMixin, ProjectScopedViewSet
):
    owners = ("project",)
    start: ClassVar[Callable[..., Any]]

    def perform_create(self, serializer: Any) -> None:
        validated_data = serializer.validated_data
        volumes = get_all_accessible_or_404(
            self.user, get_renderable_volumes(), validated_data["volumes"], Role.COORDINATOR
        )
        project = volumes[0].case.dataset.project
        serializer.instance = type(self).start(
            project, self.user, **validated_data | {"volumes": volumes}
        )


class RenderTrainingViewSet(RenderExperimentViewSet):
    queryset = Training.objects.prefetch_related("trainees")
    serializer_class = RenderTrainingSerializer
    start = start_training


class RenderComparisonViewSet(RenderExperimentViewSet):
    queryset = Comparison.objects.all()
    serializer_class = RenderComparisonSerializer
    start = start_comparison

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True)
    def results(self, request: Request, pk: str) -> Response:
        """Every view's scores, the clip's, and the timings."""
        return Response(load_evaluation(self.get_object()).results.model_dump(mode="json"))
