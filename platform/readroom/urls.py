"""The root URL configuration. Each app has its pages in `urls.py` and its API in `api.py`."""

from importlib import import_module

from django.conf import settings
from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

api = [
    route
    for app in settings.APPS
    if app != "reading"  # readers have links, not tokens
    for route in import_module(f"studies.{app}.api").router.urls
]
api_page = SpectacularSwaggerSplitView.as_view(url_name="api-schema", template_name="api.html")
urlpatterns = [
    # Patterns are tried in turn, and most requests are readers'.
    *(path("", include(f"studies.{app}.urls")) for app in reversed(settings.APPS)),
    path("api/", api_page, name="api-docs"),
    path("api/schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/", include((api, "api"))),
]
