"""The pages that change a protocol."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from studies.core.access import SignedInRequest, get_accessible_or_404
from studies.core.edit_forms import bind_edit_form
from studies.core.forms import report_input_errors
from studies.core.models import Role
from studies.design import editing
from studies.design.amendments import amend_protocol
from studies.design.forms.blocks import AddQuestionsForm, BlockForm, QuestionForm
from studies.design.forms.studies import ProtocolAmendmentForm, SettingsForm, WithdrawalForm
from studies.design.lifecycle import get_withdrawable_cases, update_draft, withdraw_case
from studies.design.models import Study
from studies.design.protocol import Block, Protocol
from studies.design.views.studies import render_study_page, require_current_protocol

ProtocolTransform = Callable[[Protocol], Protocol]


def _get_study(request: SignedInRequest, study_id: UUID, block_key: str | None = None) -> Study:
    study = get_accessible_or_404(request.user, Study, study_id, Role.COORDINATOR)
    if block_key:
        _get_block(study, block_key)
    return study


def _get_block(study: Study, block_key: str) -> Block:
    try:
        return study.protocol.get_block(block_key)
    except KeyError:
        raise Http404 from None


def _save_draft(request: SignedInRequest, study: Study, change: ProtocolTransform) -> HttpResponse:
    update_draft(request.user, study, change)
    return redirect(study)


def update_settings(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Show and save the settings of a draft."""
    study = _get_study(request, study_id)
    with bind_edit_form(request, study, lambda data: SettingsForm(data, study.protocol)) as form:
        if form.is_valid():
            with report_input_errors(form):
                return _save_draft(request, study, form.apply_changes)
    return render_study_page(request, "settings", study, form=form)


def update_block(
    request: SignedInRequest, study_id: UUID, block_key: str | None = None
) -> HttpResponse:
    """Show and save the block `block_key`, or a new block without a key."""
    study = _get_study(request, study_id, block_key)

    def build_form(data: Any) -> BlockForm:
        blank = Block(key="new", name=f"Block {len(study.protocol.blocks) + 1}")
        initial_block = _get_block(study, block_key) if block_key else blank
        return BlockForm(data, study.project, initial_block, data or request.GET)

    with bind_edit_form(request, study, build_form) as form:
        if form.is_valid():
            with report_input_errors(form):
                response = _save_draft(
                    request,
                    study,
                    lambda draft: editing.set_block(draft, block_key, form.cleaned_data),
                )
                if block_key:
                    return response
                return redirect("design:add-questions", study.pk, study.protocol.blocks[-1].key)
    return render_study_page(request, "block", study, form=form, is_new=not block_key)


@require_POST
def remove_block(request: SignedInRequest, study_id: UUID, block_key: str) -> HttpResponse:
    """Remove a block from the draft."""
    study = _get_study(request, study_id, block_key)
    with require_current_protocol(request, study):
        return _save_draft(request, study, lambda draft: editing.remove_block(draft, block_key))


@require_POST
def move_block_up(request: SignedInRequest, study_id: UUID, block_key: str) -> HttpResponse:
    """Move a block up by one position."""
    study = _get_study(request, study_id, block_key)
    with require_current_protocol(request, study):
        return _save_draft(request, study, lambda draft: editing.move_block_up(draft, block_key))


def add_questions(request: SignedInRequest, study_id: UUID, block_key: str) -> HttpResponse:
    """Show the ready-made questions, and add the selected ones to a block."""
    study = _get_study(request, study_id, block_key)
    form = AddQuestionsForm(request.POST or None)
    if form.is_valid():
        with report_input_errors(form):
            return _save_draft(
                request,
                study,
                lambda draft: editing.add_questions(draft, block_key, form.build_questions()),
            )
    heading = f"Add questions to {study.protocol.get_block(block_key).name}"
    lead = "For a question of your own, add the nearest one. Then click it, to reword it."
    return render_study_page(
        request, "form", study, form=form, heading=heading, lead=lead, submit="Add"
    )


def update_question(
    request: SignedInRequest, study_id: UUID, block_key: str, key: str
) -> HttpResponse:
    """Show, save or remove a question."""
    study = _get_study(request, study_id, block_key)

    def build_form(data: Any) -> QuestionForm:
        stored_question = next(
            (q for q in _get_block(study, block_key).questions if q.key == key), None
        )
        if stored_question is None:
            raise Http404
        return QuestionForm(data, stored_question)

    with bind_edit_form(request, study, build_form) as form:
        # Removal ignores invalid fields, but not the non-field error of a stale form.
        is_removal = "remove" in request.POST and not form.non_field_errors()
        if is_removal or form.is_valid():
            fields = None if is_removal else form.cleaned_data
            with report_input_errors(form):
                return _save_draft(
                    request,
                    study,
                    lambda draft: editing.update_question(draft, block_key, key, fields),
                )
    return render_study_page(request, "form", study, form=form, heading="Question", removable=True)


def create_amendment(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Show and save an amendment to a locked protocol."""
    study = _get_study(request, study_id)
    with bind_edit_form(
        request, study, lambda data: ProtocolAmendmentForm(data, study.protocol)
    ) as form:
        if form.is_valid():
            with report_input_errors(form):
                amended, reason = form.apply_changes(study.protocol), form.cleaned_data["reason"]
                created = amend_protocol(request.user, study, amended, reason)
                messages.success(request, f"Amendment {created.number} is in force.")
                return redirect(study)
    lead = "Wording and policy can change; the design and the primary endpoint cannot."
    return render_study_page(
        request, "form", study, form=form, heading="Amend the protocol", lead=lead
    )


def create_withdrawal(request: SignedInRequest, study_id: UUID) -> HttpResponse:
    """Show and submit the form that withdraws a case."""
    study = _get_study(request, study_id)
    form = WithdrawalForm(
        request.POST or None, get_withdrawable_cases(study), request.GET.get("case")
    )
    if form.is_valid():
        with report_input_errors(form):
            withdraw_case(request.user, study, **form.cleaned_data)
            return redirect(study)
    lead = "It is no longer shown or analysed, in any arm. This cannot be undone."
    return render_study_page(
        request, "form", study, form=form, heading="Withdraw a case", lead=lead, submit="Withdraw"
    )
