"""Form fields for multi-line text."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from django import forms

MAX_LINE_LENGTH = 200


class TextareaField(forms.CharField):
    """Text with LF line breaks. It is optional by default."""

    def __init__(self, help_text: str = "", *, rows: int = 4, **options: Any) -> None:
        options = {"required": False, "max_length": 20_000} | options
        super().__init__(widget=forms.Textarea({"rows": rows}), help_text=help_text, **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class LabelsField(TextareaField):
    """A question's labels, one on each line. The points of a scale may share one, such as "-"."""

    def __init__(self, *, unique: bool) -> None:
        super().__init__(
            "One to a line, for the keys 1, 2, 3…. On a scale, the worst comes first, and “-” is a "
            "point without a label.",
            label="Answers",
            required=True,
            rows=6,
        )
        self.unique = unique

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, tuple) else value

    def clean(self, value: Any) -> list[str]:
        labels = split_lines(super().clean(value))
        if "" in labels:
            raise forms.ValidationError(
                f"Line {labels.index('') + 1} is empty. Remove it, or type “-” for a point of a "
                "scale that has no label."
            )
        if self.unique and (duplicate := find_duplicate_label(labels)):
            raise forms.ValidationError(f"The answer “{duplicate}” is listed more than once.")
        return validate_lines(labels, 2, 9)


def find_duplicate_label(labels: Iterable[str]) -> str | None:
    """Return the first of `labels` that occurs more than once, or None."""
    return next((label for label, count in Counter(labels).items() if count > 1), None)


def split_lines(text: str) -> list[str]:
    """Return the lines of `text`, each without surrounding whitespace."""
    return [line.strip() for line in text.splitlines()]


def validate_lines(lines: list[str], min_count: int, max_count: int) -> list[str]:
    """Return `lines`, or raise `ValidationError` if their count or a length is out of range."""
    if not min_count <= len(lines) <= max_count:
        raise forms.ValidationError(f"Give {min_count} to {max_count} lines, not {len(lines)}.")
    if any(len(line) > MAX_LINE_LENGTH for line in lines):
        raise forms.ValidationError(f"A line has at most {MAX_LINE_LENGTH} characters.")
    return lines
