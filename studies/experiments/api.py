from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, parsers, routers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from studies.core.access import filter_accessible, get_accessible_or_404
from studies.core.api import JobSerializer
from studies.core.models import Project, Role
from studies.core.rest import ProjectScopedViewSet, VersionedViewSet
from studies.datasets.api import BINARY_RESPONSE, ReadableProjectViewSet
from studies.datasets.arms import set_arm_role
from studies.datasets.models import Arm, Dataset
from studies.experiments import (
    count_levels,
    denoisers,
    denoising,
    liver_proposals,
    measurement_tables,
    measurements,
    runs,
)
from studies.experiments import serializers as s
from studies.experiments.models import Denoiser, Denoising, TrainingRun
from studies.experiments.simulation import start_simulation
from studies.experiments.views import denoisers as denoiser_views
from studies.experiments.views import evaluation as evaluation_views
from studies.experiments.views import training as training_views

CSV = {(200, "text/csv"): OpenApiTypes.STR}


def _pop_project(view: ProjectScopedViewSet, data: dict[str, Any]) -> Project:
    return get_accessible_or_404(view.user, Project, data.pop("project"), Role.COORDINATOR)


class DenoiserViewSet(mixins.DestroyModelMixin, ReadableProjectViewSet):
    queryset = Denoiser.objects.all()
    serializer_class = s.DenoiserSerializer
    owners = ("project",)

    def get_queryset(self) -> QuerySet[Denoiser]:
        denoisers.add_built_in_denoisers(filter_accessible(self.user, Project))
        return super().get_queryset()

    def perform_destroy(self, instance: Any) -> None:
        denoisers.delete_denoiser(instance, self.user)

    @extend_schema(request=s.NewGaussianSerializer, responses={201: s.DenoiserSerializer})
    @action(detail=False, methods=["post"])
    def gaussian(self, request: Request) -> Response:
        data = self.validate_body(s.NewGaussianSerializer)
        denoiser = denoisers.add_gaussian(_pop_project(self, data), self.user, **data)
        return Response(s.DenoiserSerializer(denoiser).data, status.HTTP_201_CREATED)

    @extend_schema(request=s.NewModelSerializer, responses={202: s.DenoiserSerializer})
    @action(detail=False, methods=["post"], parser_classes=[parsers.MultiPartParser])
    def upload(self, request: Request) -> Response:
        """Add an ONNX model for PET or renders. It is ready once `check_job` has succeeded."""
        data = self.validate_body(s.NewModelSerializer)
        denoiser = denoisers.upload_model(_pop_project(self, data), self.user, **data)
        return Response(s.DenoiserSerializer(denoiser).data, status.HTTP_202_ACCEPTED)

    @extend_schema(responses=BINARY_RESPONSE)
    @action(detail=True)
    def file(self, request: Any, pk: Any) -> HttpResponseBase:
        return denoiser_views.download_denoiser(request, pk)


class DenoisingViewSet(ReadableProjectViewSet):
    queryset = Denoising.objects.all()
    serializer_class = s.DenoisingSerializer
    owners = ("arm", "denoiser")

    @extend_schema(request=s.NewDenoisingSerializer, responses={202: s.DenoisingSerializer})
    def create(self, request: Request) -> Response:
        """Make a new arm with a denoiser. Repeating the request denoises its missing cases."""
        data = self.validate_body(s.NewDenoisingSerializer)
        dataset = get_accessible_or_404(self.user, Dataset, data.pop("dataset"), Role.COORDINATOR)
        data["denoiser"] = get_accessible_or_404(self.user, Denoiser, data["denoiser"])
        if "source_arm" in data:
            data["source_arm"] = get_accessible_or_404(self.user, Arm, data["source_arm"])
        job = denoising.denoise_dataset(dataset, self.user, **data)
        created = Denoising.objects.get(job=job)
        return Response(s.DenoisingSerializer(created).data, status.HTTP_202_ACCEPTED)


class SimulationViewSet(ProjectScopedViewSet):
    queryset = Dataset.objects.all()

    @extend_schema(request=s.NewSimulationSerializer, responses={202: JobSerializer})
    def create(self, request: Request) -> Response:
        """Add a dataset of simulated patients."""
        data = self.validate_body(s.NewSimulationSerializer)
        job = start_simulation(_pop_project(self, data), self.user, **data)
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)


class EvaluationViewSet(VersionedViewSet):
    """The id of an evaluation is that of its dataset."""

    queryset = Dataset.objects.all()
    edit_actions = ("reference",)

    def get_edit_state(self, row: Dataset) -> object:
        return str(row.reference_arm_id)

    @extend_schema(parameters=[s.EvaluationQuery], responses=OpenApiTypes.OBJECT)
    def retrieve(self, request: Request, pk: str) -> Response:
        """Return the metric tables and tests. While `job` is not null, measurements are missing."""
        dataset, query = self.get_object(), self.validate_query(s.EvaluationQuery)
        if "against" in query:
            query["against"] = get_accessible_or_404(
                self.user, dataset.arms.all(), query["against"]
            ).name
        job = measurements.ensure_dataset_measured(dataset, self.user)
        metadata = {
            "job": job and job.pk,
            "simulated": dataset.simulated,
            "trained_on_simulation": measurement_tables.list_arms_trained_on_simulation(dataset),
        }
        return Response(
            metadata | measurement_tables.analyse_dataset(dataset, **query).model_dump(mode="json")
        )

    @extend_schema(responses=CSV)
    @action(detail=True)
    def measurements(self, request: Any, pk: Any) -> HttpResponseBase:
        return evaluation_views.export_measurements(request, pk)

    @extend_schema(request=s.ReferenceArmSerializer, responses={204: None})
    @action(detail=True, methods=["put"])
    def reference(self, request: Request, pk: str) -> Response:
        """Choose the arm that NRMSE, PSNR and SSIM are measured against."""
        dataset = self.get_object()
        arm = get_accessible_or_404(
            self.user, Arm, self.validate_body(s.ReferenceArmSerializer)["arm"]
        )
        set_arm_role(dataset, "reference", arm, self.user)
        measurements.ensure_dataset_measured(dataset, self.user)
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(request=None, responses={202: JobSerializer})
    @action(detail=True, methods=["post"])
    def livers(self, request: Request, pk: str) -> Response:
        """Propose a liver region for each case that has none."""
        job = liver_proposals.start_liver_proposal(self.get_object(), self.user)
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)


class CountLevelViewSet(ProjectScopedViewSet):
    """The id is that of an arm of clinical scans."""

    queryset = Arm.objects.all()

    @extend_schema(parameters=[s.CountLevelsQuery], responses=s.CountLevelsSerializer)
    def retrieve(self, request: Request, pk: str) -> Response:
        """Return the count levels of the training scans whose liver noise best matches this arm."""
        clinical = self.get_object()
        full_count = get_accessible_or_404(
            self.user, Arm, self.validate_query(s.CountLevelsQuery)["full_count"]
        )
        matching = count_levels.match_arms(clinical, full_count, self.user)
        return Response(s.CountLevelsSerializer(matching).data)


class TrainingRunViewSet(ReadableProjectViewSet):
    queryset = TrainingRun.objects.defer("sample", "example", "measurements")
    serializer_class = s.TrainingRunSerializer
    owners = ("project",)

    @extend_schema(request=s.NewTrainingRunSerializer, responses={202: s.TrainingRunSerializer})
    def create(self, request: Request) -> Response:
        data = self.validate_body(s.NewTrainingRunSerializer)
        project = _pop_project(self, data)
        data["inputs"] = [get_accessible_or_404(self.user, Arm, arm) for arm in data["inputs"]]
        if "target" in data:
            data["target"] = get_accessible_or_404(self.user, Arm, data["target"])
        run = runs.start_training(project, self.user, **data)
        return Response(s.TrainingRunSerializer(run).data, status.HTTP_202_ACCEPTED)

    @extend_schema(responses=CSV)
    @action(detail=True, url_path="cross-validation")
    def cross_validation(self, request: Any, pk: Any) -> HttpResponseBase:
        return training_views.export_run(request, pk)


router = routers.SimpleRouter()
router.register("denoisers", DenoiserViewSet)
router.register("denoisings", DenoisingViewSet)
router.register("simulations", SimulationViewSet, basename="simulation")
router.register("evaluations", EvaluationViewSet, basename="evaluation")
router.register("count-levels", CountLevelViewSet, basename="count-levels")
router.register("training-runs", TrainingRunViewSet)
