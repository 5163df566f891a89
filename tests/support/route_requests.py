"""Builds a path for any route, and sends requests whose writes are rolled back."""

import re

from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

URL_ARGUMENTS = {
    "block_key": "main",
    "key": "quality",
    "name": "answers.csv",
    "plot": "plot.svg",
    "source": "simulation",
    "index": 0,
    "pane": 0,
    "uidb64": "a",
}
WRITE_STATEMENT = re.compile(r'(INSERT|UPDATE|DELETE)\b(?!.*"(django_session|axes_))')


def iter_routes(patterns, namespace="", names=()):
    """Yield each route's name, its arguments' names and its view."""
    for pattern in patterns:
        arguments = (*names, *pattern.pattern.regex.groupindex)
        if hasattr(pattern, "url_patterns"):
            inner = f"{pattern.namespace}:" if pattern.namespace else namespace
            yield from iter_routes(pattern.url_patterns, inner, arguments)
        else:
            yield f"{namespace}{pattern.name}", arguments, pattern.callback


def build_path(populated, name, arguments, view):
    def get_value(argument):
        if argument == "pk" and hasattr(view, "cls"):
            return populated.get_or_create_row(view.cls.queryset.model).pk
        if argument == "pk":
            return populated.ids["training" if "training" in name else "comparison"]
        if argument == "token":
            return populated.tokens[name == "reading:join"]
        if argument == "handle":
            return populated.reader.get_schedule().first().pk
        return (
            URL_ARGUMENTS[argument]
            if argument in URL_ARGUMENTS
            else populated.ids[argument.removesuffix("_id")]
        )

    return reverse(name, kwargs={argument: get_value(argument) for argument in arguments})


def send_request(client, method, path, **body):
    """Return the status (401 for a redirect to sign-in), the text, and whether it wrote rows."""
    client.raise_request_exception = False
    with transaction.atomic(), CaptureQueriesContext(connection) as queries:
        response = getattr(client, method)(path, **body)
        transaction.set_rollback(True)
    to_sign_in = response.headers.get("Location", "").startswith("/sign-in/")
    text = "" if response.streaming else response.content.decode(errors="replace")
    wrote = any(WRITE_STATEMENT.match(query["sql"]) for query in queries)
    return 401 if to_sign_in else response.status_code, text, wrote
