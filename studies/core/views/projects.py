from itertools import groupby
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from studies.core import projects
from studies.core.access import (
    STAFF_ROLES,
    SignedInRequest,
    filter_accessible,
    get_accessible_or_404,
    get_roles,
)
from studies.core.accounts import make_password_link, send_password_link
from studies.core.edit_forms import bind_edit_form
from studies.core.forms import MemberForm, ProjectForm, report_input_errors
from studies.core.models import Project, Role, Site, User
from studies.core.pages import get_editable_or_404


def show_home(request: SignedInRequest) -> HttpResponse:
    form = ProjectForm(request.POST or None)
    if form.is_valid():
        return redirect(projects.create_project(request.user, form.cleaned_data["name"]))
    member_projects = list(filter_accessible(request.user, Project, *Role))
    if not member_projects:
        form.fields["name"].widget.attrs["autofocus"] = True
    # A study's name can reveal its arms, so only staff see it.
    staff_projects = {
        row.pk: row for row in filter_accessible(request.user, Project).prefetch_related("studies")
    }
    rows = [(row, staff_projects.get(row.pk)) for row in member_projects]
    return render(request, "core/home.html", {"form": form, "projects": rows})


def redirect_to_project(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    """Redirect staff to the datasets, and readers to their invitations."""
    project = get_accessible_or_404(request.user, Project, project_id, *Role)
    is_staff = get_roles(request.user, project) & set(STAFF_ROLES)
    return redirect("datasets:list" if is_staff else "design:invitations", project.pk)


def edit_members(request: SignedInRequest, project_id: UUID) -> HttpResponse:
    project = get_editable_or_404(request, Project, project_id)
    roles, member = project.memberships.values_list("user", "role"), None
    with bind_edit_form(
        request, project, MemberForm, lambda: {"Members": list(roles.all())}
    ) as form:
        if form.is_valid():
            with report_input_errors(form, "roles"):
                member, is_new = projects.add_member(request.user, project, **form.cleaned_data)
    if member:  # after the commit, so that a slow mail server holds no lock
        messages.success(request, f"The roles of {member} are set.")
        return _send_or_show_password_link(request, member) if is_new else redirect(request.path)
    memberships_by_user = groupby(
        project.memberships.select_related("user"), key=lambda membership: membership.user
    )
    rows = [
        (user, [membership.get_role_display() for membership in group])
        for user, group in memberships_by_user
    ]
    return render(request, "core/members.html", {"project": project, "form": form, "members": rows})


def _send_or_show_password_link(request: SignedInRequest, member: User) -> HttpResponse:
    if Site.get_current().mail_host:
        send_password_link(member)
    elif request.user.is_admin:
        context = {"account": member, "link": make_password_link(member), "back": request.path}
        return render(request, "core/password_link.html", context)
    else:  # whoever holds the link owns the account, in other projects too
        messages.info(request, "An administrator can give them a link to set a password.")
    return redirect(request.path)


@require_POST
def remove_member(request: SignedInRequest, project_id: UUID, user_id: UUID) -> HttpResponse:
    project = get_accessible_or_404(request.user, Project, project_id, Role.COORDINATOR)
    member = get_object_or_404(
        User.objects.filter(memberships__project=project).distinct(), pk=user_id
    )
    projects.set_roles(request.user, project, member, [])
    return redirect("core:home") if member == request.user else redirect("core:members", project.pk)
