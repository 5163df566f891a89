"""The site's routes, plus the load benchmark's peer: a view that inserts one row."""

import json

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.urls import include, path
from django.views.decorators.csrf import csrf_exempt

from studies.core.models import AuditEntry


@login_not_required
@csrf_exempt
def insert_row(request: HttpRequest) -> JsonResponse:
    AuditEntry.objects.create(action="bare insert", details=json.loads(request.body))
    return JsonResponse({})


urlpatterns = [path("bare", insert_row), path("", include("readroom.urls"))]
