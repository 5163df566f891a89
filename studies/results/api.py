from django.db import transaction
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import parsers, routers, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from studies.core.access import get_accessible_or_404
from studies.core.rest import VersionedViewSet
from studies.design.models import Phase, Reader, Study
from studies.results.exclusions import set_reader_exclusion
from studies.results.exports import MEDIA_TYPES, ExportFile, export_file
from studies.results.phases import get_phase, list_phases
from studies.results.planning import list_pilots, plan_study
from studies.results.versions import MAX_REASON, amend_results, list_pending_changes
from studies.tables.sheets import MAX_BYTES


class PhaseQuery(serializers.Serializer):
    phase = serializers.UUIDField(
        required=False, help_text="The id of a phase. By default the latest."
    )


class VersionQuery(PhaseQuery):
    version = serializers.IntegerField(
        required=False, min_value=1, help_text="A version of the results. By default the latest."
    )


class ExportQuery(VersionQuery):
    file = serializers.ChoiceField(
        [file.value for file in ExportFile], default=ExportFile.CSV.value
    )
    question = serializers.SlugField(
        required=False, help_text="The question's key, for the iMRMC, marks and truth files."
    )


class PlanningQuery(serializers.Serializer):
    pilot = serializers.CharField(required=False, help_text="A key of the reply's `pilots`.")
    effect = serializers.FloatField(required=False, min_value=0.001, max_value=1000)
    power = serializers.FloatField(default=0.8, min_value=0.5, max_value=0.99)


class ReaderExclusion(serializers.Serializer):
    reader = serializers.UUIDField()
    reason = serializers.CharField(max_length=MAX_REASON)
    excluded = serializers.BooleanField(default=True, help_text="False reinstates the reader.")


class TruthUpload(serializers.Serializer):
    table = serializers.FileField()
    reason = serializers.CharField(
        max_length=MAX_REASON, default="", allow_blank=True, help_text="Required after unblinding."
    )


class ResultAmendment(serializers.Serializer):
    reason = serializers.CharField(max_length=MAX_REASON)


class ResultsViewSet(VersionedViewSet):
    """The results of a study, by its id. They name no arm until it is unblinded."""

    queryset = Study.objects.all()
    edit_actions = ("amend",)

    def get_edit_state(self, row: Study) -> object:
        return {
            "truth_tables": list(row.truth_tables.values_list("pk", flat=True)),
            "pending_changes": [list_pending_changes(phase) for phase in list_phases(row)],
        }

    def get_phase(self) -> Phase:
        """Return the phase that the `phase` query parameter names, by default the latest."""
        study = get_accessible_or_404(self.user, Study, self.kwargs["pk"])
        return get_phase(study, str(self.validate_query(PhaseQuery).get("phase", "")))

    @extend_schema(parameters=[VersionQuery], responses=OpenApiTypes.OBJECT)
    def retrieve(self, request: Request, pk: str) -> Response:
        from studies.results.results import view_results

        phase, version = self.get_phase(), self.validate_query(VersionQuery).get("version")
        return Response(view_results(phase, self.user, version).model_dump(mode="json"))

    @extend_schema(parameters=[PhaseQuery], responses=OpenApiTypes.OBJECT)
    @action(detail=True)
    def amendments(self, request: Request, pk: str) -> Response:
        """The versions of the results, and the changes that no version includes yet."""
        self.etag = self.compute_etag(lock=False)
        return Response(_serialize_amendments(self.get_phase()))

    @extend_schema(
        parameters=[PhaseQuery], request=ResultAmendment, responses={201: OpenApiTypes.OBJECT}
    )
    @amendments.mapping.post
    def amend(self, request: Request, pk: str) -> Response:
        """Store a new version of the results that includes every pending change."""
        phase = self.get_phase()
        amend_results(self.user, phase, self.validate_body(ResultAmendment)["reason"])
        return Response(_serialize_amendments(phase), status=201)

    @extend_schema(
        parameters=[ExportQuery],
        responses={(200, kind.split(";")[0]): OpenApiTypes.BINARY for kind in MEDIA_TYPES.values()},
    )
    @action(detail=True)
    def export(self, request: Request, pk: str) -> HttpResponse:
        """A file of the study, with coded arms until it is unblinded."""
        phase, query = self.get_phase(), self.validate_query(ExportQuery)
        return export_file(
            self.user,
            phase,
            ExportFile(query["file"]),
            query.get("question", ""),
            query.get("version"),
        )

    @extend_schema(parameters=[PlanningQuery], responses=OpenApiTypes.OBJECT)
    @action(detail=True)
    def planning(self, request: Request, pk: str) -> Response:
        """The cases needed by each number of readers, and the pilots to choose from."""
        study, query = self.get_object(), self.validate_query(PlanningQuery)
        pilots = list_pilots(study)
        pilot = query.get("pilot") or next(iter(pilots))
        plan = plan_study(study, pilot, query.get("effect"), query["power"])
        return Response({"pilots": pilots, "pilot": pilot, **plan.model_dump(mode="json")})

    @extend_schema(parameters=[PhaseQuery], request=TruthUpload, responses={204: None})
    @action(detail=True, methods=["post"], parser_classes=[parsers.MultiPartParser])
    def truth(self, request: Request, pk: str) -> Response:
        """Use a table of cases and lesions as the truth, instead of the lesion regions."""
        from studies.results.truth import read_truth_table, store_truth_table

        phase, body = self.get_phase(), self.validate_body(TruthUpload)
        rows = read_truth_table(phase, body["table"].read(MAX_BYTES + 1))
        with transaction.atomic():  # not an edit action, whose lock would span loading the scans
            self.check_if_match(lock=True)
            store_truth_table(self.user, phase, rows, body["reason"])
        self.etag = self.compute_etag(lock=False)
        return Response(status=204)

    @extend_schema(request=ReaderExclusion, responses={204: None})
    @action(detail=True, methods=["post"])
    def exclusions(self, request: Request, pk: str) -> Response:
        """Exclude a reader from the analysis, or reinstate them. Their answers are kept."""
        readers = Reader.objects.filter(
            phase__in=list_phases(get_accessible_or_404(self.user, Study, pk))
        )
        body = self.validate_body(ReaderExclusion)
        set_reader_exclusion(
            self.user, get_accessible_or_404(self.user, readers, body.pop("reader")), **body
        )
        return Response(status=204)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple:
        """Ignore the Accept header, so that asking for text/csv gets the file or a JSON error."""
        return super().perform_content_negotiation(request, force=True)


def _serialize_amendments(phase: Phase) -> dict[str, object]:
    from studies.results.results import list_version_summaries

    return {
        "versions": [summary.model_dump(mode="json") for summary in list_version_summaries(phase)],
        "pending_changes": list_pending_changes(phase),
    }


router = routers.SimpleRouter()
router.register("results", ResultsViewSet, basename="results")
