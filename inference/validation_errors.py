"""Formats pydantic's validation errors for the author of a file or a request."""

from pydantic import ValidationError

_CAUSES = {
    "missing": "it is missing",
    "extra_forbidden": "there is no such setting. Check its spelling",
    "string_too_short": "it is empty or too short",
    "string_pattern_mismatch": "it has a wrong character or length (its pattern is {pattern})",
    "model_type": "it should be a group of named settings",
}


def format_validation_error(error: ValidationError) -> str:
    """Return one error, such as “blocks 2, name: it is missing”. List indices start at 1."""
    # A misspelt name is reported as missing too, which would hide the misspelling.
    detail = min(error.errors(), key=lambda candidate: candidate["type"] != "extra_forbidden")
    location = "".join(
        f" {part + 1}," if isinstance(part, int) else f".{part}" for part in detail["loc"]
    )
    location = location.replace(",.", ", ").strip(" .,")
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    cause = _CAUSES.get(detail["type"], "").format_map(detail.get("ctx", {})) or message
    return f"{location}: {cause}" if location else cause
