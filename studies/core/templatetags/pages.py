"""Template tags and filters that are built into every template."""

from typing import Any
from uuid import UUID

from django import template
from django.urls import reverse
from django.utils.html import format_html

from studies.core.access import get_roles
from studies.core.models import Project, Role

register = template.Library()


@register.simple_tag(takes_context=True)
def tab(context: Any, label: str, name: str, *arguments: Any, also: str = "") -> str:
    """Return a link to the route `name`, marked current there and on the views or apps `also`."""
    match = context["request"].resolver_match
    current = {match.view_name, match.app_name} & {name, *also.split()}
    url = reverse(name, args=arguments)
    return format_html(
        '<a href="{}" aria-current="{}">{}</a>', url, "page" if current else "false", label
    )


@register.filter
def coordinates(user: Any, project: Project | UUID) -> bool:
    """Return whether `user` is a coordinator of `project`."""
    return Role.COORDINATOR in get_roles(user, project)


@register.filter
def in_words(value: object) -> str:
    """Return the JSON `value` as text without brackets and quotes."""
    if isinstance(value, dict):
        return "; ".join(f"{key}: {in_words(part)}" for key, part in value.items())
    return ", ".join(map(in_words, value)) if isinstance(value, list) else str(value)


@register.inclusion_tag("core/_action.html", takes_context=True)
def action(
    context: Any, label: str, name: str, *arguments: Any, style: str = "", confirm: str = ""
) -> dict[str, Any]:
    """Render a button that posts to the route `name`."""
    return {
        "label": label,
        "url": reverse(name, args=arguments),
        "style": style,
        "confirm": confirm,
        "csrf_token": context.get("csrf_token"),
    }
