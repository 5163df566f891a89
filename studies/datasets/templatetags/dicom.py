"""Template filters that format DICOM dates and person names."""

import re

from django import template

register = template.Library()


@register.filter
def dicom_date(value: str) -> str:
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", value)


@register.filter
def dicom_name(value: str) -> str:
    family, *given = value.split("^")
    return f"{family}, {' '.join(filter(None, given))}".strip(", ")
