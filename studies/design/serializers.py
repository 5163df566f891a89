"""The bodies of the API's requests and answers about studies and readers."""

from functools import cached_property
from typing import Any

from rest_framework import serializers

from studies.core.access import filter_accessible
from studies.core.models import Project, Role, Site
from studies.design.enrolment import MAX_READERS
from studies.design.links import find_link_url
from studies.design.models import Consent, Phase, Reader, Study
from studies.design.presets import PRESETS


class PhaseSerializer(serializers.ModelSerializer):
    class Meta:
        model = Phase
        fields = ["id", "kind", "sha256", "preparation", "created_at", "ended_at"]


class StudySerializer(serializers.ModelSerializer):
    protocol = serializers.DictField(source="protocol.as_json", read_only=True)
    phases = PhaseSerializer(many=True, read_only=True)

    class Meta:
        model = Study
        fields = [
            "id",
            "project",
            "name",
            "state",
            "protocol",
            "phases",
            "created_at",
            "closed_at",
            "unblinded_at",
        ]


class DraftSerializer(serializers.Serializer):
    protocol = serializers.DictField()


class NewStudySerializer(serializers.Serializer):
    project = serializers.UUIDField()
    name = serializers.CharField(max_length=150)
    protocol = serializers.DictField(required=False)
    template = serializers.ChoiceField(list(PRESETS), required=False)
    dataset = serializers.UUIDField(required=False)


class AmendmentSerializer(DraftSerializer):
    reason = serializers.CharField(max_length=20_000)


class WithdrawalSerializer(serializers.Serializer):
    case = serializers.UUIDField()
    reason = serializers.CharField(max_length=20_000)


class ProblemSerializer(serializers.Serializer):
    text = serializers.CharField()
    blocking = serializers.BooleanField()


class OutlineSerializer(serializers.Serializer):
    ready = serializers.BooleanField()
    problems = ProblemSerializer(many=True)
    screens = serializers.IntegerField(source="length.screens")
    sittings = serializers.IntegerField(source="length.sittings")
    minutes = serializers.IntegerField(source="length.minutes")


class InviteeSerializer(serializers.Serializer):
    name = serializers.CharField(max_length=150, allow_blank=True, default="")
    email = serializers.EmailField(max_length=254, allow_blank=True, default="")


class InvitationSerializer(serializers.Serializer):
    readers = serializers.ListField(child=InviteeSerializer(), max_length=MAX_READERS)


class OpenLinkSerializer(serializers.Serializer):
    open_link_cap = serializers.IntegerField(min_value=0, max_value=MAX_READERS)
    link = serializers.SerializerMethodField()

    def get_link(self, phase: Phase) -> str | None:
        return find_link_url(Site.get_current(), phase)


class ConsentSerializer(serializers.ModelSerializer):
    class Meta:
        model = Consent
        fields = ["version", "text", "created_at"]


class ReaderSerializer(serializers.ModelSerializer):
    consents = ConsentSerializer(many=True, read_only=True)
    screens = serializers.IntegerField()
    completed = serializers.IntegerField()
    active_ms = serializers.IntegerField()
    name = serializers.CharField(allow_null=True)
    email = serializers.CharField(allow_null=True)
    link = serializers.SerializerMethodField()

    class Meta:
        model = Reader
        fields = [
            "id",
            "phase",
            "label",
            "simulated",
            "name",
            "email",
            "link",
            "revoked_at",
            "specialty",
            "years_experience",
            "consents",
            "screens",
            "completed",
            "active_ms",
        ]

    @cached_property
    def _site(self) -> Site:
        return Site.get_current()

    @cached_property
    def _coordinated_project_ids(self) -> set[Any]:
        projects = filter_accessible(self.context["request"].user, Project, Role.COORDINATOR)
        return set(projects.values_list("pk", flat=True))

    def get_link(self, reader: Reader) -> str | None:
        return find_link_url(self._site, reader)

    def to_representation(self, instance: Reader) -> dict[str, Any]:
        data = super().to_representation(instance)
        if instance.phase.study.project_id in self._coordinated_project_ids:
            return data
        return data | dict.fromkeys(["name", "email", "link"])
