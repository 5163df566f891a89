"""Reads and validates the TOML files of PET and render training."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo

from inference.errors import InputError
from inference.validation_errors import format_validation_error

ConfigT = TypeVar("ConfigT", bound=BaseModel)
BACKSLASH_HINT = "Write a path with / in place of \\, or put it in single quotes"
_HINTS = {
    "\\": BACKSLASH_HINT,
    "\xa0": "That line has a no-break space: type its spaces again",
    "“”„‘’": "Use straight quotation marks",
}


def _resolve_config_path(path: Path, info: ValidationInfo) -> Path:
    path = (info.context or Path()) / Path(os.path.expandvars(path)).expanduser()
    if path.exists():
        return path
    if not str(path).isprintable():
        raise ValueError(f"{str(path)!r} does not exist. {BACKSLASH_HINT}")
    raise ValueError(f"{path} does not exist")


ConfigPath = Annotated[Path, AfterValidator(_resolve_config_path)]
"""An existing path, relative to the configuration file. `$NAME` is an environment variable."""


def read_toml(path: Path) -> dict[str, Any]:
    """Return the values in `path`, or raise `InputError` with a hint for common typing errors."""
    try:
        text = path.read_text("utf-8-sig")
        return tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        line_match = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(line_match[1]) - 1] if line_match else ""
        hints = "".join(
            f" {hint}." for characters, hint in _HINTS.items() if set(characters) & set(line)
        )
        raise InputError(f"{path.name} is not a TOML file: {error}.{hints}") from None


def validate_config(
    config_class: type[ConfigT], values: Any, base_directory: Path | None = None
) -> ConfigT:
    """Return `values` as a `config_class`, with paths resolved against `base_directory`."""
    try:
        return config_class.model_validate(values, context=base_directory)
    except ValidationError as error:
        raise InputError(f"{format_validation_error(error)}.") from None


def resolve_preset(value: Any, presets: Mapping[str, BaseModel]) -> Any:
    """Return a recipe's values from a preset's name, or from a table of `preset` and overrides."""
    overrides = {"preset": value} if isinstance(value, str) else value
    if not isinstance(overrides, dict):
        return value
    overrides = dict(overrides)
    preset = str(overrides.pop("preset", "readroom")).strip().lower()
    if preset not in presets:
        raise ValueError(f"there is no preset {preset!r}: choose one of {', '.join(presets)}")
    return _merge_overrides(presets[preset].model_dump(), overrides)


def _merge_overrides(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: _merge_overrides(base[key], value)
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in overrides.items()
    }
