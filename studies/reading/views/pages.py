"""The pages under a reader's link. Only a POST changes anything."""

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.crypto import salted_hmac

from studies.core.forms import report_input_errors
from studies.core.throttle import enforce_rate_limit
from studies.design import enrolment
from studies.design.consents import get_consent_text
from studies.design.links import get_personal_path, get_phase_by_token, get_reader_by_token
from studies.design.models import Phase, Reader
from studies.reading.onboarding import SPECIALTIES, ConsentForm, DisplayCheckForm
from studies.reading.progress import ReaderProgress
from studies.reading.screens import ScreenSerializer
from studies.reading.views.decorators import require_link

RETURN_COOKIE = "reader_link"
RETURN_COOKIE_S = 90 * 24 * 3600
GREY_STEPS = [(20 * step, f"#{17 * step:02x}{17 * step:02x}{17 * step:02x}") for step in range(16)]


@require_link(get_reader_by_token, "GET", "HEAD", "POST", is_page=True)
def open_personal_link(request: HttpRequest, reader: Reader, token: str) -> HttpResponse:
    """Show the consent form, the display check or the reading room, whichever is due."""
    progress = ReaderProgress.from_token(token)
    if not (progress.is_admitted or progress.is_finished or progress.has_ended):
        has_consented = reader.consent_version == progress.protocol.consent_version
        return (_check_display if has_consented else _request_consent)(request, reader)
    if request.method == "POST":
        return redirect(request.path)
    data = {
        "root": request.path,
        "reader": get_outbox_name(reader),
        "state": ScreenSerializer(progress, token).serialize_state(),
    }
    return _render_page(request, "room", reader.phase, data=data)


@require_link(get_phase_by_token, "GET", "HEAD", "POST", is_page=True)
def join_by_open_link(request: HttpRequest, phase: Phase, _token: str) -> HttpResponse:
    """Show the consent form, then enrol a new reader and redirect to their link."""
    form = ConsentForm(request.POST or None, phase, None)
    if form.is_valid():
        with report_input_errors(form):
            # Outside the transaction, so that a refused request is still counted.
            enforce_rate_limit(request, "joining a study", limit=150, window_s=300)
            with transaction.atomic():
                reader = enrolment.enrol_by_open_link(phase)
                form.save_consent(reader)
            response = redirect(path := get_personal_path(reader))
            response.set_signed_cookie(
                RETURN_COOKIE,
                path,
                max_age=RETURN_COOKIE_S,
                path=request.path,
                secure=bool(request.is_secure()),
                httponly=True,
                samesite="Lax",
            )
            return response
    previous_link = request.get_signed_cookie(RETURN_COOKIE, default=None)
    return _render_page(
        request, "consent", phase, form=form, specialties=SPECIALTIES, earlier=previous_link
    )


def get_outbox_name(reader: Reader) -> str:
    """Return the storage key of the reader's unsent answers, which survives a reissued link."""
    return salted_hmac("outbox", str(reader.pk)).hexdigest()


def _request_consent(request: HttpRequest, reader: Reader) -> HttpResponse:
    form = ConsentForm(request.POST or None, reader.phase, reader)
    if form.is_valid():
        form.save_consent(reader)
        return redirect(request.path)
    return _render_page(request, "consent", reader.phase, form=form, specialties=SPECIALTIES)


def _check_display(request: HttpRequest, reader: Reader) -> HttpResponse:
    if "version" in request.POST:  # the consent form, sent twice
        return redirect(request.path)
    form = DisplayCheckForm(request.POST or None, reader)
    if form.is_valid():
        form.save_result()
        return redirect(request.path)
    sittings = reader.get_schedule().values_list("sitting", flat=True)
    return _render_page(
        request,
        "instructions",
        reader.phase,
        form=form,
        greys=GREY_STEPS,
        screen_count=len(sittings),
        sitting_count=len(set(sittings)),
    )


def _render_page(request: HttpRequest, name: str, phase: Phase, **context: object) -> HttpResponse:
    """Render a page with the protocol's texts for readers, and no object that reaches an arm."""
    visible_fields = phase.protocol.model_dump(
        include={"title", "instructions", "consent_version", "washout_days"}
    )
    visible_fields["consent"] = get_consent_text(phase.protocol)
    is_preview = phase.kind == Phase.Kind.PREVIEW
    context |= visible_fields | {"previewed_study": is_preview and phase.study.get_absolute_url()}
    return render(request, f"reading/{name}.html", context)
