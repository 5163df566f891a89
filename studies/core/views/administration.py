"""The administrator's pages: the site's address and mail server, accounts, and workers."""

from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from studies.core import accounts
from studies.core.access import SignedInRequest, require_admin
from studies.core.audit import log_site_event
from studies.core.edit_forms import add_edit_version, bind_edit_form
from studies.core.forms import AccountRightsForm, SiteForm
from studies.core.mail import send_mail
from studies.core.models import Site, User, Worker


def edit_site(request: SignedInRequest) -> HttpResponse:
    require_admin(request.user)
    stored = Site.get_current()
    with bind_edit_form(request, stored, lambda data: SiteForm(data, instance=stored)) as form:
        if form.is_valid():
            form.save()
            log_site_event(request.user, "changed site settings", changed=form.changed_data)
            messages.success(request, "Saved.")
            return redirect("core:site")
    return render(request, "core/site.html", {"form": form, "site": Site.get_current()})


@require_POST
def send_test_mail(request: SignedInRequest) -> HttpResponse:
    require_admin(request.user)
    send_mail(request.user.email, "Readroom can send email", "core/test_email.txt", {})
    messages.success(request, f"A message was sent to {request.user.email}.")
    return redirect("core:site")


def list_users(request: SignedInRequest) -> HttpResponse:
    require_admin(request.user)
    return _render_users(request, {})


def _render_users(request: SignedInRequest, bound: dict[User, AccountRightsForm]) -> HttpResponse:
    rows = [
        (account, bound.get(account) or add_edit_version(AccountRightsForm(None, account)))
        for account in User.objects.all()
    ]
    return render(request, "core/users.html", {"rows": rows})


@require_POST
def edit_user(request: SignedInRequest, user_id: UUID) -> HttpResponse:
    require_admin(request.user)
    account = get_object_or_404(User, pk=user_id)
    with bind_edit_form(request, account, lambda data: AccountRightsForm(data, account)) as form:
        if form.is_valid():
            accounts.update_account_rights(request.user, account, **form.cleaned_data)
            messages.success(request, "Saved.")
            return redirect("core:users")
    return _render_users(request, {account: form})


@require_POST
def show_password_link(request: SignedInRequest, user_id: UUID) -> HttpResponse:
    require_admin(request.user)
    user = get_object_or_404(User, pk=user_id)
    log_site_event(request.user, "made password link", user.email)
    link, back = accounts.make_password_link(user), reverse("core:users")
    context = {"account": user, "link": link, "back": back}
    return render(request, "core/password_link.html", context)


def list_workers(request: SignedInRequest) -> HttpResponse:
    require_admin(request.user)
    return render(request, "core/workers.html", {"workers": Worker.filter_alive()})


@login_not_required
def check_health(request: HttpRequest) -> HttpResponse:
    Site.get_current()  # proves that the database answers
    return HttpResponse("ok", content_type="text/plain")
