"""Views for first-run set-up, sign-in and the user's own account."""

from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash, views
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_POST

from studies.core import accounts
from studies.core.access import SignedInRequest
from studies.core.forms import (
    AdministratorForm,
    ChangePasswordForm,
    EmailForm,
    NewPasswordForm,
    SignInForm,
    SiteForm,
    TokenForm,
    report_input_errors,
)
from studies.core.models import Site
from studies.core.throttle import enforce_rate_limit
from studies.core.tokens import issue_api_token, revoke_api_token

BACKEND = "django.contrib.auth.backends.ModelBackend"


@login_not_required
def set_up_site(request: HttpRequest) -> HttpResponse:
    if not accounts.needs_setup():
        return redirect("core:home")
    key = request.GET.get("key", "")
    if settings.OPEN_TO_NETWORK and not constant_time_compare(key, accounts.get_setup_key()):
        raise PermissionDenied("To set this site up, open the link that `readroom serve` printed.")
    admin = AdministratorForm(request.POST or None)
    site = SiteForm(request.POST or None, instance=Site.get_current())
    if admin.is_valid() and site.is_valid():
        login(request, accounts.set_up_site(site.instance, **admin.cleaned_data), BACKEND)
        return redirect("core:home")
    return render(request, "registration/setup.html", {"admin": admin, "form": site})


@login_not_required
def handle_sign_in(request: HttpRequest) -> HttpResponseBase:
    if accounts.needs_setup():
        return redirect("core:setup")
    return views.LoginView.as_view(form_class=SignInForm)(request)


@login_not_required
def request_password_reset(request: HttpRequest) -> HttpResponse:
    form, site = EmailForm(request.POST or None), Site.get_current()
    if site.mail_host and form.is_valid():
        with report_input_errors(form):
            enforce_rate_limit(request, "password links", limit=5, window_s=600)
            accounts.send_password_reset(form.cleaned_data["email"])
            messages.success(request, "If that address has an account, a link is on its way.")
            return redirect("core:sign-in")
    return render(request, "registration/forgot_password.html", {"form": form, "site": site})


set_password = views.PasswordResetConfirmView.as_view(
    template_name="registration/set_password.html",
    form_class=NewPasswordForm,
    post_reset_login=True,
    post_reset_login_backend=BACKEND,
    success_url="/",
)


def show_account(request: SignedInRequest) -> HttpResponse:
    password = ChangePasswordForm(
        request.user, request.POST if "old_password" in request.POST else None
    )
    password.fields["old_password"].widget.attrs.pop("autofocus")
    token_form = TokenForm(request.POST if "name" in request.POST else None)
    if password.is_valid():
        update_session_auth_hash(request, password.save())
        messages.success(request, "Your password is changed.")
        return redirect("core:account")
    context: dict[str, object] = {"password": password, "token_form": token_form}
    if token_form.is_valid():
        token = issue_api_token(request.user, token_form.cleaned_data["name"])
        context |= {"new_token": token, "token_form": TokenForm()}
    return render(request, "core/account.html", context)


@require_POST
def revoke_token(request: SignedInRequest, token_id: UUID) -> HttpResponse:
    revoke_api_token(get_object_or_404(request.user.tokens, pk=token_id))
    return redirect("core:account")
