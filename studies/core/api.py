from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, routers, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from studies.core.jobs.start import cancel_job, retry_job
from studies.core.models import Job, Project
from studies.core.projects import create_project
from studies.core.rest import ProjectScopedViewSet


class ProjectSerializer(serializers.ModelSerializer):
    class Meta:
        model = Project
        fields = ["id", "name", "created_at"]


class JobSerializer(serializers.ModelSerializer):
    class Meta:
        model = Job
        fields = [
            "id",
            "project",
            "batch",
            "title",
            "state",
            "done",
            "total",
            "error",
            "result",
            "created_at",
            "started_at",
            "finished_at",
        ]
        read_only_fields = fields


class ProjectViewSet(
    mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.CreateModelMixin, ProjectScopedViewSet
):
    queryset = Project.objects.all()
    serializer_class = ProjectSerializer

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = create_project(self.user, serializer.validated_data["name"])


class JobViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectScopedViewSet):
    queryset = Job.objects.all()
    serializer_class = JobSerializer
    owners = ("project", "batch")

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def cancel(self, request: Request, pk: str) -> Response:
        cancel_job(job := self.get_object(), self.user)
        return Response(JobSerializer(job).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, pk: str) -> Response:
        retry_job(job := self.get_object(), self.user)
        return Response(JobSerializer(job).data)


router = routers.SimpleRouter()
router.register("projects", ProjectViewSet)
router.register("jobs", JobViewSet)
