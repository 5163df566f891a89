import json
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import render

from studies.core.access import SignedInRequest, get_accessible_or_404, require_admin
from studies.core.audit import log_audit_event, log_site_event
from studies.core.downloads import make_csv_response
from studies.core.models import AuditEntry, Project
from studies.core.pages import get_page


def show_audit_log(request: SignedInRequest, project_id: UUID | None = None) -> HttpResponse:
    """Show or export a project's audit log, or the site's if `project_id` is None."""
    if project_id is None:
        require_admin(request.user)
    project = get_accessible_or_404(request.user, Project, project_id) if project_id else None
    entries = AuditEntry.objects.filter(project=project).select_related("user")
    if "csv" in request.GET:
        if project:
            log_audit_event(request.user, "exported audit log", project)
        else:
            log_site_event(request.user, "exported audit log")
        columns = ["time", "user", "action", "target", "target_id", "details"]
        rows = entries.values_list("at", "user__email", *columns[2:])
        table = (
            (at.isoformat(), *rest, json.dumps(details)) for at, *rest, details in rows.iterator()
        )
        return make_csv_response("audit-log", columns, table)
    page = get_page(request, entries, 100)
    base = "project_base.html" if project else "core/site_base.html"
    return render(request, "core/audit.html", {"project": project, "page": page, "base": base})
