from typing import Any

from django.db.models import Count
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, parsers, routers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inference.errors import InputError
from inference.volumes.suv.facts import parse_correction
from studies.core.access import get_accessible_or_404
from studies.core.api import JobSerializer
from studies.core.models import Project, Role
from studies.core.rest import ProjectScopedViewSet, VersionedViewSet
from studies.datasets import dicomweb, services, transfers
from studies.datasets import serializers as s
from studies.datasets.arms import set_arm_roles
from studies.datasets.corrections import correct_suv
from studies.datasets.export import export_arm, export_stimulus
from studies.datasets.importing import uploads
from studies.datasets.models import Arm, Case, Dataset, DicomServer, Import, Region, Stimulus
from studies.datasets.regions import Ellipsoid, add_ellipsoid_region
from studies.datasets.search import search_server

BINARY_RESPONSE = {(200, "application/octet-stream"): OpenApiTypes.BINARY}


class ReadableProjectViewSet(
    mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectScopedViewSet
):
    pass


class DeletableProjectViewSet(mixins.DestroyModelMixin, ReadableProjectViewSet):
    def perform_destroy(self, instance: Any) -> None:
        services.delete_object(instance, self.user)


def _get_server_or_404(dataset: Dataset, data: dict[str, Any]) -> DicomServer:
    return get_object_or_404(dataset.project.dicom_servers, pk=data["server"])


class DatasetViewSet(DeletableProjectViewSet, VersionedViewSet):
    queryset = (
        Dataset.objects.prefetch_related("arms")
        .annotate(case_count=Count("cases"))
        .order_by("name", "id")
    )
    serializer_class = s.DatasetSerializer
    owners = ("project",)
    edit_actions = ("update", "arm_roles")

    def get_edit_state(self, row: Dataset) -> object:
        return [row.name, str(row.baseline_arm_id), str(row.reference_arm_id)]

    @extend_schema(request=s.NewDatasetSerializer, responses={201: s.DatasetSerializer})
    def create(self, request: Request) -> Response:
        data = self.validate_body(s.NewDatasetSerializer)
        project = get_accessible_or_404(self.user, Project, data.pop("project"), Role.COORDINATOR)
        dataset = services.create_dataset(project, self.user, **data)
        return Response(s.DatasetSerializer(dataset).data, status.HTTP_201_CREATED)

    @extend_schema(request=s.DatasetNameSerializer)
    def update(self, request: Request, pk: str) -> Response:
        dataset = self.get_object()
        services.rename_dataset(dataset, self.user, **self.validate_body(s.DatasetNameSerializer))
        return Response(s.DatasetSerializer(dataset).data)

    @extend_schema(request=s.ArmRolesSerializer)
    @action(detail=True, methods=["put"], url_path="arm-roles")
    def arm_roles(self, request: Request, pk: str) -> Response:
        """Choose the baseline arm, the reference arm, or both."""
        dataset, arm_ids = self.get_object(), self.validate_body(s.ArmRolesSerializer)
        arms = {
            key: get_accessible_or_404(self.user, Arm, arm_id) for key, arm_id in arm_ids.items()
        }
        set_arm_roles(dataset, self.user, arms)
        return Response(s.DatasetSerializer(dataset).data)

    @extend_schema(request=s.FileSerializer, responses={202: s.ImportSerializer})
    @action(
        detail=True, methods=["post"], url_path="import", parser_classes=[parsers.MultiPartParser]
    )
    def import_file(self, request: Request, pk: str) -> Response:
        """Upload one archive or file in one request, and start its import."""
        dataset = self.get_object()
        uploads.check_upload_size(int(request.headers.get("Content-Length") or 0))
        data = self.validate_body(s.FileSerializer)
        file_import = uploads.upload_file(dataset, data["file"], s.parse_import_options(data))
        transfers.start_import(file_import, self.user, check_first=data["preview"])
        return Response(s.ImportSerializer(file_import).data, status.HTTP_202_ACCEPTED)

    @extend_schema(responses=s.ServerSerializer(many=True))
    @action(detail=True, pagination_class=None, filter_backends=[])
    def servers(self, request: Request, pk: str) -> Response:
        """List the DICOMweb servers that the dataset's project may use."""
        servers = self.get_object().project.dicom_servers.all()
        return Response(s.ServerSerializer(servers, many=True).data)

    @extend_schema(request=s.SearchSerializer, responses=s.FoundSeriesSerializer(many=True))
    @action(detail=True, methods=["post"], pagination_class=None, filter_backends=[])
    def search(self, request: Request, pk: str) -> Response:
        """Search a DICOMweb server for series."""
        dataset, data = self.get_object(), self.validate_body(s.SearchSerializer)
        return Response(search_server(dataset, self.user, _get_server_or_404(dataset, data), data))

    @extend_schema(request=s.PullSerializer, responses={202: s.ImportSerializer})
    @action(detail=True, methods=["post"])
    def pull(self, request: Request, pk: str) -> Response:
        """Import series from a DICOMweb server."""
        dataset, data = self.get_object(), self.validate_body(s.PullSerializer)
        series = [(entry["study_uid"], entry["series_uid"]) for entry in data["series"]]
        file_import = transfers.start_pull(
            dataset, self.user, _get_server_or_404(dataset, data), series, data["arm"]
        )
        return Response(s.ImportSerializer(file_import).data, status.HTTP_202_ACCEPTED)


class ImportViewSet(mixins.DestroyModelMixin, ReadableProjectViewSet):
    queryset = Import.objects.all()
    serializer_class = s.ImportSerializer
    owners = ("dataset",)

    @extend_schema(request=s.UploadSerializer, responses={201: s.ImportSerializer})
    def create(self, request: Request) -> Response:
        """Begin an upload in parts of `part_bytes`, each of which can be sent again."""
        data = self.validate_body(s.UploadSerializer)
        dataset = get_accessible_or_404(self.user, Dataset, data["dataset"], Role.COORDINATOR)
        file_import = uploads.create_upload(
            dataset, data["name"], data["size_bytes"], s.parse_import_options(data)
        )
        return Response(s.ImportSerializer(file_import).data, status.HTTP_201_CREATED)

    @extend_schema(request={"application/octet-stream": OpenApiTypes.BINARY}, responses={204: None})
    @action(detail=True, methods=["put"], url_path=r"parts/(?P<index>[0-9]{1,6})")
    def part(self, request: Request, pk: str, index: str) -> Response:
        uploads.save_part(self.get_object(), int(index), request)
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def start(self, request: Request, pk: str) -> Response:
        """Read the uploaded parts. Arms made elsewhere stop in the state `preview`."""
        transfers.start_import(file_import := self.get_object(), self.user)
        return Response(s.ImportSerializer(file_import).data)

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(detail=True)
    def preview(self, request: Request, pk: str) -> Response:
        """Return the case and arm that each uploaded file matches."""
        file_import = get_accessible_or_404(self.user, Import, pk, Role.COORDINATOR)
        if file_import.state != Import.State.PREVIEW:
            raise InputError("This import is not waiting at a preview.")
        return Response(uploads.read_metadata(file_import, "preview"))

    @extend_schema(request=s.ConfirmationSerializer)
    @action(detail=True, methods=["post"])
    def confirm(self, request: Request, pk: str) -> Response:
        file_import = self.get_object()
        transfers.confirm_import(
            file_import, self.user, **self.validate_body(s.ConfirmationSerializer)
        )
        return Response(s.ImportSerializer(file_import).data)

    def perform_destroy(self, instance: Any) -> None:
        uploads.discard_import(instance)


class CaseViewSet(DeletableProjectViewSet, VersionedViewSet):
    queryset = Case.objects.select_related("subject").order_by("label", "id")
    serializer_class = s.CaseSerializer
    owners = ("dataset",)
    edit_actions = ("correction",)

    def get_edit_state(self, row: Case) -> object:
        return row.correction

    @extend_schema(request=s.CorrectionSerializer)
    @action(detail=True, methods=["put"])
    def correction(self, request: Request, pk: str) -> Response:
        """Replace inputs of the SUV. Stimuli derived from the old values become stale."""
        case = self.get_object()
        correct_suv(case, self.user, parse_correction(self.validate_body(s.CorrectionSerializer)))
        return Response(s.CaseSerializer(case).data)


class ArmViewSet(DeletableProjectViewSet):
    queryset = Arm.objects.all()
    serializer_class = s.ArmSerializer
    owners = ("dataset",)

    @extend_schema(responses=BINARY_RESPONSE)
    @action(detail=True)
    def files(self, request: Request, pk: str) -> HttpResponseBase:
        """Download every case of the arm in one zip, with volumes as NIfTI."""
        return export_arm(self.get_object(), self.user)

    @extend_schema(responses=BINARY_RESPONSE)
    @action(detail=True)
    def dicom(self, request: Request, pk: str) -> HttpResponseBase:
        """Download every case of the arm in one zip, as derived DICOM PET."""
        return export_arm(self.get_object(), self.user, dicom=True)

    @extend_schema(request=s.ServerChoiceSerializer, responses={202: JobSerializer})
    @action(detail=True, methods=["post"])
    def send(self, request: Request, pk: str) -> Response:
        """Send the arm's volumes to a research archive, as derived DICOM PET."""
        arm = self.get_object()
        server = _get_server_or_404(arm.dataset, self.validate_body(s.ServerChoiceSerializer))
        job = dicomweb.start_send(arm, self.user, server)
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)


class StimulusViewSet(ReadableProjectViewSet):
    queryset = Stimulus.objects.defer("pet")
    serializer_class = s.StimulusSerializer
    owners = ("case", "arm")

    @extend_schema(responses=BINARY_RESPONSE)
    @action(detail=True)
    def file(self, request: Request, pk: str) -> HttpResponseBase:
        """Download a volume as NIfTI, a still as PNG, or a video as Matroska."""
        return export_stimulus(self.get_object(), self.user)

    @extend_schema(responses=BINARY_RESPONSE)
    @action(detail=True)
    def dicom(self, request: Request, pk: str) -> HttpResponseBase:
        """Download a volume in SUV as a zipped series of derived DICOM PET."""
        return export_stimulus(self.get_object(), self.user, dicom=True)


class RegionViewSet(DeletableProjectViewSet):
    queryset = Region.objects.defer("bits")
    serializer_class = s.RegionSerializer
    owners = ("case",)

    @extend_schema(request=s.EllipsoidSerializer, responses={201: s.RegionSerializer})
    def create(self, request: Request) -> Response:
        """Create an ellipsoid region. To add a mask, import it."""
        data = self.validate_body(s.EllipsoidSerializer)
        case = get_accessible_or_404(self.user, Case, data.pop("case"), Role.COORDINATOR)
        region = add_ellipsoid_region(case, self.user, data.pop("kind"), Ellipsoid(**data))
        return Response(s.RegionSerializer(region).data, status.HTTP_201_CREATED)


router = routers.SimpleRouter()
router.register("datasets", DatasetViewSet)
router.register("imports", ImportViewSet)
router.register("cases", CaseViewSet)
router.register("arms", ArmViewSet)
router.register("stimuli", StimulusViewSet)
router.register("regions", RegionViewSet)
