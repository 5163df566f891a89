"""The pages for invitations and progress. None of them reveals an arm or a score."""

from collections.abc import Callable
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST

from inference.errors import InputError
from studies.core.access import STAFF_ROLES, SignedInRequest, get_accessible_or_404
from studies.core.audit import log_audit_event
from studies.core.downloads import make_csv_response
from studies.core.edit_forms import bind_edit_form
from studies.core.forms import report_input_errors
from studies.core.models import Project, Role, Site, User
from studies.core.pages import get_editable_or_404, get_page
from studies.design import invitations
from studies.design.forms.readers import InvitationForm, OpenLinkForm
from studies.design.links import find_link_path, find_link_url, get_personal_path
from studies.design.models import Phase, Reader, Study
from studies.design.views.studies import render_study_page


def show_readers(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """List a phase's readers, and handle the invitation and open-link forms."""
    study, site = get_editable_or_404(request, Study, study_id), Site.get_current()
    phases = study.phases.exclude(kind=Phase.Kind.PREVIEW)
    phase_id = request.GET.get("phase")
    phase = (
        get_accessible_or_404(request.user, phases, phase_id) if phase_id else study.current_phase
    )
    if phase is None:
        return render_study_page(request, "readers", study)
    if request.method == "POST" and phase.ended_at:
        raise InputError(f"Nothing was saved, because the {phase.kind} phase has ended.")
    form_data = (request.POST, request.FILES) if "pasted" in request.POST else (None, None)
    form = InvitationForm(*form_data, can_email=bool(site.mail_host))
    if form.is_valid():
        with report_input_errors(form):
            new_readers = invitations.invite_readers(request.user, phase, form.invitees)
            duplicate_count = len(form.invitees) - len(new_readers)
            message = f"Added {len(new_readers)} reader{pluralize(len(new_readers))}."
            messages.success(
                request,
                message + f" {duplicate_count} had been invited before." * bool(duplicate_count),
            )
            if (
                form.cleaned_data.get("send")
                and any(item.email for item in form.invitees)
                and new_readers
            ):
                return redirect(invitations.send_link_emails(request.user, phase, new_readers))
            return redirect(request.path)
    with bind_edit_form(
        request,
        phase,
        lambda data: OpenLinkForm(data, initial={"cap": phase.open_link_cap or 50}),
        lambda: {"Open link": bool(phase.open_link_cap)},
        is_submitted="cap" in request.POST,
    ) as open_link_form:
        if open_link_form.is_valid():
            invitations.set_open_link(request.user, phase, open_link_form.cleaned_data["cap"])
            return redirect(request.path)

    page = get_page(request, phase.readers.all(), 100)
    if not page:
        form.fields["pasted"].widget.attrs["autofocus"] = True
    page_readers = phase.readers.filter(pk__in=[item.pk for item in page])
    annotated_readers = invitations.annotate_progress(page_readers.prefetch_related("consents"))
    consent_texts = {
        item.version: item.text for reader in annotated_readers for item in reader.consents.all()
    }
    return render_study_page(
        request,
        "readers",
        study,
        phase=phase,
        phases=phases,
        consent_texts=sorted(consent_texts.items()),
        site=site,
        form=form,
        opening=open_link_form,
        page=page,
        unfinished=phase.readers.filter(list_unfinished=True).count(),
        staff_emails=set(
            study.project.memberships.filter(role__in=STAFF_ROLES).values_list(
                "user__email", flat=True
            )
        ),
        rows=[(reader, find_link_url(site, reader)) for reader in annotated_readers],
        open_link=find_link_url(site, phase),
    )


def export_links(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Download each reader's name, address and link as CSV."""
    study, site = (
        get_accessible_or_404(request.user, Study, study_id, Role.COORDINATOR),
        Site.get_current(),
    )
    phase = invitations.get_open_phase(study)
    log_audit_event(request.user, "exported links", phase)
    rows = [
        (reader.label, reader.name, reader.email, site.build_link(get_personal_path(reader)))
        for reader in phase.readers.filter(revoked_at=None).select_related("identity")
    ]
    return make_csv_response(f"{study.name}-links", ["reader", "name", "email", "link"], rows)


@require_POST
def send_all_reminders(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Email every unfinished reader of the running phase."""
    phase = invitations.get_open_phase(
        get_accessible_or_404(request.user, Study, study_id, Role.COORDINATOR)
    )
    return redirect(invitations.send_link_emails(request.user, phase, list(phase.readers.all())))


def make_reader_action_view(
    service: Callable[[User, Reader], object], message: str
) -> Callable[..., HttpResponse]:
    """Return a view that calls `service` on a reader, and shows `message` with their label."""

    @require_POST
    def run_action(request: SignedInRequest, reader_id: UUID) -> HttpResponse:
        reader = get_accessible_or_404(request.user, Reader, reader_id, Role.COORDINATOR)
        service(request.user, reader)
        messages.success(request, message.format(reader))
        phase = reader.phase
        query = None if phase == phase.study.current_phase else {"phase": phase.pk}
        return redirect(reverse("design:readers", args=[phase.study_id], query=query))

    return run_action


remind = make_reader_action_view(
    lambda user, reader: invitations.send_link_emails(user, reader.phase, [reader]),
    "An email to {} is on its way.",
)
revoke = make_reader_action_view(invitations.revoke_link, "The link of {} no longer works.")
reissue = make_reader_action_view(
    invitations.reissue_link, "{} has a new link. The old one no longer works."
)
erase = make_reader_action_view(
    invitations.erase_identity, "The name and address of {} are erased."
)


def list_own_invitations(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    """List the running studies that were sent to the signed-in member's address."""
    project = get_accessible_or_404(request.user, Project, project_id, *Role)
    own_readers = Reader.objects.filter(
        phase__study__project=project,
        phase__ended_at=None,
        identity__email=request.user.email,
        revoked_at=None,
    )
    rows = [
        (reader, find_link_path(reader)) for reader in invitations.annotate_progress(own_readers)
    ]
    return render(request, "design/invitations.html", {"project": project, "rows": rows})
