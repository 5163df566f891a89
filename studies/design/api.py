"""The REST endpoints for studies and readers."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, routers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from inference.errors import InputError
from studies.core.access import get_accessible_or_404
from studies.core.api import JobSerializer
from studies.core.models import Project, Role
from studies.core.rest import ProjectScopedViewSet, VersionedViewSet
from studies.datasets.models import Case, Dataset
from studies.design import invitations, lifecycle
from studies.design import serializers as bodies
from studies.design.amendments import amend_protocol
from studies.design.models import Reader, Study
from studies.design.outline import build_outline
from studies.design.presets import PRESETS
from studies.design.protocol import parse_protocol
from studies.design.reader_lists import Invitee


def _make_service_action(service: Any, name: str, description: str) -> Any:
    """Return a POST action that calls `service(user, row)` and responds with the row."""

    def call_service(self: ProjectScopedViewSet, request: Request, pk: str) -> Response:
        service(self.user, self.get_object())
        return Response(self.get_serializer(self.get_object()).data)

    call_service.__name__, call_service.__doc__ = name, description
    return extend_schema(request=None)(action(detail=True, methods=["post"])(call_service))


class StudyViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, VersionedViewSet[Study]):
    queryset = Study.objects.prefetch_related("phases")
    serializer_class = bodies.StudySerializer
    owners = ("project",)
    edit_actions = ("protocol", "amendments", "open_link", "pilot", "lock")

    def get_edit_state(self, row: Study) -> object:
        phase = row.current_phase
        return {"protocol": row.protocol.as_json(), "cap": phase.open_link_cap if phase else 0}

    def _build_study_response(
        self, study: Study, status_code: int = status.HTTP_200_OK
    ) -> Response:
        return Response(self.get_serializer(Study.objects.get(pk=study.pk)).data, status_code)

    @extend_schema(request=bodies.NewStudySerializer, responses={201: bodies.StudySerializer})
    def create(self, request: Request) -> Response:
        """From a protocol, or from a template and a dataset."""
        body_data = self.validate_body(bodies.NewStudySerializer)
        project = get_accessible_or_404(self.user, Project, body_data["project"], Role.COORDINATOR)
        if "protocol" in body_data:
            protocol = parse_protocol(body_data["protocol"])
        elif "template" in body_data and "dataset" in body_data:
            datasets = Dataset.objects.filter(project=project)
            protocol = PRESETS[body_data["template"]].build(
                get_accessible_or_404(self.user, datasets, body_data["dataset"])
            )
        else:
            raise InputError("Give a protocol, or a template and a dataset.")
        study = lifecycle.create_study(self.user, project, body_data["name"], protocol)
        return self._build_study_response(study, status.HTTP_201_CREATED)

    def destroy(self, request: Request, pk: str) -> Response:
        lifecycle.delete_study(self.user, self.get_object())
        return Response(status=status.HTTP_204_NO_CONTENT)

    @extend_schema(request=bodies.DraftSerializer)
    @action(detail=True, methods=["put"])
    def protocol(self, request: Request, pk: str) -> Response:
        """Replace the draft."""
        study = self.get_object()
        proposed = parse_protocol(self.validate_body(bodies.DraftSerializer)["protocol"])
        lifecycle.update_draft(self.user, study, lambda _: proposed)
        return self._build_study_response(study)

    @extend_schema(responses=bodies.OutlineSerializer)
    @action(detail=True)
    def readiness(self, request: Request, pk: str) -> Response:
        """What stops the study from being locked, and how long it is."""
        return Response(bodies.OutlineSerializer(build_outline(self.get_object())).data)

    pilot = _make_service_action(
        lifecycle.start_pilot, "pilot", "Start a pilot, whose data is kept apart."
    )
    end_pilot = _make_service_action(lifecycle.end_pilot, "end_pilot", "End the pilot.")
    lock = _make_service_action(
        lifecycle.lock_study, "lock", "Freeze the protocol and the stimuli."
    )
    close = _make_service_action(lifecycle.close_study, "close", "End the reading.")
    reopen = _make_service_action(
        lifecycle.reopen_study, "reopen", "Reopen a study that is still blind."
    )

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def unblind(self, request: Request, pk: str) -> Response:
        """Show results by arm from now on. A statistician may do this too."""
        lifecycle.unblind_study(self.user, study := get_accessible_or_404(self.user, Study, pk))
        return self._build_study_response(study)

    @extend_schema(request=bodies.AmendmentSerializer)
    @action(detail=True, methods=["post"])
    def amendments(self, request: Request, pk: str) -> Response:
        study, body_data = self.get_object(), self.validate_body(bodies.AmendmentSerializer)
        amend_protocol(self.user, study, parse_protocol(body_data["protocol"]), body_data["reason"])
        return self._build_study_response(study)

    @extend_schema(request=bodies.WithdrawalSerializer)
    @action(detail=True, methods=["post"])
    def withdrawals(self, request: Request, pk: str) -> Response:
        study, body_data = self.get_object(), self.validate_body(bodies.WithdrawalSerializer)
        case = get_accessible_or_404(self.user, Case, body_data["case"])
        lifecycle.withdraw_case(self.user, study, case, body_data["reason"])
        return self._build_study_response(study)

    @extend_schema(
        request=bodies.InvitationSerializer, responses={201: bodies.ReaderSerializer(many=True)}
    )
    @action(detail=True, methods=["post"], pagination_class=None, filter_backends=[])
    def readers(self, request: Request, pk: str) -> Response:
        """Invite readers. An address that was invited before is left out. If the request fails
        midway, sending it again completes the list, and answers with all of it."""
        phase = invitations.get_open_phase(self.get_object())
        body_data = self.validate_body(bodies.InvitationSerializer)["readers"]
        invitees = [Invitee(entry["name"], entry["email"].lower()) for entry in body_data]
        new_reader_ids = [
            reader.pk for reader in invitations.invite_readers(self.user, phase, invitees)
        ]
        readers = phase.readers.filter(pk__in=new_reader_ids).prefetch_related("consents")
        annotated_readers = invitations.annotate_progress(readers)
        body = bodies.ReaderSerializer(
            annotated_readers, many=True, context=self.get_serializer_context()
        )
        return Response(body.data, status.HTTP_201_CREATED)

    @extend_schema(request=None, responses={202: JobSerializer})
    @action(detail=True, methods=["post"])
    def email(self, request: Request, pk: str) -> Response:
        """Email their link to every reader who has not finished."""
        phase = invitations.get_open_phase(self.get_object())
        job = invitations.send_link_emails(self.user, phase, list(phase.readers.all()))
        return Response(JobSerializer(job).data, status.HTTP_202_ACCEPTED)

    @extend_schema(request=bodies.OpenLinkSerializer, responses=bodies.OpenLinkSerializer)
    @action(detail=True, methods=["put"])
    def open_link(self, request: Request, pk: str) -> Response:
        phase = invitations.get_open_phase(self.get_object())
        cap = self.validate_body(bodies.OpenLinkSerializer)["open_link_cap"]
        invitations.set_open_link(self.user, phase, cap)
        return Response(bodies.OpenLinkSerializer(phase).data)


class ReaderViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectScopedViewSet[Reader]):
    """Names, addresses and links are given to coordinators only."""

    queryset = Reader.objects.exclude(phase__kind="preview")
    serializer_class = bodies.ReaderSerializer
    owners = ("phase",)

    def paginate_queryset(self, queryset: Any) -> Any:
        """Return one page of readers, with progress counted for that page only."""
        page = super().paginate_queryset(queryset.order_by("phase", "number")) or []
        readers = queryset.filter(pk__in=[reader.pk for reader in page])
        return invitations.annotate_progress(readers.prefetch_related("consents"))

    def get_object(self) -> Reader:
        return invitations.annotate_progress(Reader.objects.filter(pk=super().get_object().pk))[0]

    revoke = _make_service_action(
        invitations.revoke_link, "revoke", "Stop the reader's link from working."
    )
    reissue = _make_service_action(
        invitations.reissue_link, "reissue", "Replace the reader's link."
    )
    erase = _make_service_action(
        invitations.erase_identity, "erase", "Erase the reader's name and address."
    )


router = routers.SimpleRouter()
router.register("studies", StudyViewSet)
router.register("readers", ReaderViewSet)
