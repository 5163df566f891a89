from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, routers, serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inference.rendering.presets import PRESETS
from studies.core.access import get_accessible_or_404, get_all_accessible_or_404
from studies.core.api import JobSerializer
from studies.core.models import Role
from studies.core.rest import ProjectScopedViewSet
from studies.scenes.denoisers.api import RenderComparisonViewSet, RenderTrainingViewSet
from studies.scenes.models import Rendering, StoredScene
from studies.scenes.options import RenderingOptions
from studies.scenes.renderings import MAX_SCENES, add_denoised_arms, start_rendering
from studies.scenes.scenes import (
    delete_scene,
    get_renderable_volumes,
    get_scenes_with_volumes,
    save_scene,
)


class SceneSerializer(serializers.ModelSerializer):
    volume = serializers.UUIDField(source="volume_id", help_text="A CT or MR stimulus.")
    preset = serializers.ChoiceField(list(PRESETS), required=False, write_only=True)

    class Meta:
        model = StoredScene
        fields = ["id", "volume", "name", "preset", "scene", "interaction", "created_at"]
        extra_kwargs = {"scene": {"required": False}}


class RenderingSerializer(serializers.ModelSerializer):
    name = serializers.CharField(max_length=150, write_only=True, help_text="Of the new dataset.")
    scenes = serializers.ListField(
        child=serializers.UUIDField(), min_length=1, max_length=MAX_SCENES, write_only=True
    )
    options = serializers.JSONField(
        default=dict, help_text=", ".join(RenderingOptions.model_fields)
    )

    class Meta:
        model = Rendering
        fields = ["id", "name", "scenes", "options", "dataset", "job", "created_at"]
        read_only_fields = ["dataset", "job"]


class FilterSerializer(serializers.Serializer):
    filter = serializers.CharField(max_length=150, help_text="gaussian, or a denoiser.")


class SceneViewSet(
    mixins.ListModelMixin,
    mixins.RetrieveModelMixin,
    mixins.CreateModelMixin,
    mixins.DestroyModelMixin,
    ProjectScopedViewSet,
):
    queryset = StoredScene.objects.defer("preview")
    serializer_class = SceneSerializer
    owners = ("volume",)

    def perform_create(self, serializer: Any) -> None:
        validated_data = serializer.validated_data
        volume = get_accessible_or_404(
            self.user, get_renderable_volumes(), validated_data.pop("volume_id"), Role.COORDINATOR
        )
        serializer.instance = save_scene(volume, user=self.user, **validated_data)

    def perform_destroy(self, instance: StoredScene) -> None:
        delete_scene(instance, self.user)


class RenderingViewSet(
    mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.CreateModelMixin, ProjectScopedViewSet
):
    queryset = Rendering.objects.all()
    serializer_class = RenderingSerializer
    owners = ("dataset",)

    def perform_create(self, serializer: Any) -> None:
        validated_data = serializer.validated_data
        scenes = get_all_accessible_or_404(
            self.user, get_scenes_with_volumes(), validated_data["scenes"], Role.COORDINATOR
        )
        project, options = (
            scenes[0].volume.case.dataset.project,
            RenderingOptions.parse(validated_data["options"]),
        )
        serializer.instance = start_rendering(
            project, validated_data["name"], scenes, options, self.user
        )

    @extend_schema(request=FilterSerializer, responses={202: JobSerializer})
    @action(detail=True, methods=["post"])
    def filter(self, request: Request, pk: str) -> Response:
        """Add an arm to each take, from the frames that were kept."""
        job = add_denoised_arms(
            self.get_object(), self.validate_body(FilterSerializer)["filter"], self.user
        )
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)


router = routers.SimpleRouter()
router.register("scenes", SceneViewSet, "scene")
router.register("renderings", RenderingViewSet)
router.register("render-trainings", RenderTrainingViewSet, "render-training")
router.register("render-comparisons", RenderComparisonViewSet, "render-comparison")
