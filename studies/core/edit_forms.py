"""Detects that a form was opened before another edit, and merges the two edits for review.

The page carries a digest of each field's initial value in a hidden input. `{{ form }}` renders it;
a template that lays out its own fields adds `{{ form.edit_version }}`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode

from django import forms
from django.db import models, transaction
from django.http import HttpRequest, QueryDict
from django.utils.text import Truncator, normalize_newlines

from studies.core.versions import compute_version, lock_row

F = TypeVar("F", bound=forms.BaseForm)
VERSION_INPUT = "edit_version"
State = Mapping[str, object]
"""Stored values that an edit depends on but that are not fields, by their user-visible label."""


def add_edit_version(form: F, state: State | None = None) -> F:
    """Give the unbound `form` its hidden version input, for a page that posts to another view."""
    return _set_versions(form, _compute_versions(form, state or {}))


@contextmanager
def bind_edit_form(
    request: HttpRequest,
    row: models.Model | None,
    build_form: Callable[[Any], F],
    get_state: Callable[[], State] = dict,
    *,
    is_submitted: bool = True,
) -> Iterator[F]:
    """Yield the form that edits `row`. On a POST, `row` is reloaded and locked for the block.

    `build_form(data)` returns the form with initial values from `row`; `data` is None for an
    unbound form. If a stored value changed since the page was opened, the yielded form is invalid:
    it has the user's edits, the other stored values, and errors that name the changes.
    `is_submitted` is false where the POST belongs to another form of the page.
    """
    if request.method != "POST" or not is_submitted:
        yield add_edit_version(build_form(None), get_state())
        return
    with transaction.atomic():
        if row is not None:
            lock_row(row)
        stored, state = build_form(None), get_state()
        current = _compute_versions(stored, state)
        form = build_form(request.POST)
        if VERSION_INPUT in request.POST:
            opened = dict(parse_qsl(request.POST[VERSION_INPUT]))
            changed = [key for key in current | opened if current.get(key) != opened.get(key)]
            if stale := [key for key in changed if not _has_stored_value(form, key)]:
                form = _merge_edits(form, build_form, stale, opened)
        yield _set_versions(form, current)


def _set_versions(form: F, versions: dict[str, str]) -> F:
    setattr(form, VERSION_INPUT, forms.HiddenInput().render(VERSION_INPUT, urlencode(versions)))
    return form


def _compute_versions(form: forms.BaseForm, state: State) -> dict[str, str]:
    values = {field.name: _get_stored_values(field) for field in form}
    return {key: compute_version(value) for key, value in {**state, **values}.items()}


def _normalize_value(field: forms.BoundField, value: Any) -> list[str]:
    """Return `value` as the strings that a browser submits for it."""
    if isinstance(field.field.widget, forms.CheckboxInput):
        return ["on"] if value else []
    if isinstance(value, list | tuple):
        return sorted(map(str, value))
    text = "" if value is None else normalize_newlines(str(value)).strip()
    return [text] if text else []


def _get_stored_values(field: forms.BoundField) -> list[str]:
    return _normalize_value(field, field.field.prepare_value(field.initial))


def _has_stored_value(form: forms.BaseForm, name: str) -> bool:
    """Return whether the submitted value of `name` is the stored one, so that it undoes nothing."""
    if name not in form.fields:
        return False
    return _normalize_value(form[name], form[name].data) == _get_stored_values(form[name])


def _is_write_only(field: forms.BoundField) -> bool:
    """Return whether a re-rendered page can show neither the stored nor the submitted value."""
    return isinstance(field.field.widget, forms.PasswordInput | forms.FileInput)


def _merge_edits(
    submitted: F, build_form: Callable[[Any], F], stale: list[str], opened: dict[str, str]
) -> F:
    """Return an invalid form with the stored value in each `stale` field that was not edited."""
    data, errors = QueryDict(mutable=True), {}
    data.update(submitted.data)
    for field in submitted:
        version = compute_version(_normalize_value(field, field.data))
        if _is_write_only(field):
            if field.data:
                errors[field.name] = "Enter this again: a page cannot keep it."
        elif field.name in stale and opened.get(field.name, version) == version:
            data.setlist(field.html_name, _get_stored_values(field))
        elif field.name in stale:
            errors[field.name] = f"The other edit set this to {_format_stored_value(field)}."
    form = build_form(data)
    labels = ", ".join(str(form[key].label) if key in form.fields else key for key in stale)
    form.add_error(
        None,
        f"Nothing was saved, because another edit was made after this page was opened ({labels}). "
        "The form now has your changes on top of that edit. Check it, and submit it again.",
    )
    for name, message in errors.items():
        form.add_error(name, message)
    return form


def _format_stored_value(field: forms.BoundField) -> str:
    labels = {str(value): str(label) for value, label in getattr(field.field, "choices", ())}
    text = ", ".join(labels.get(value, value) for value in _get_stored_values(field))
    return f"“{Truncator(text).chars(2000)}”" if text else "an empty value"
