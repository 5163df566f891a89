"""The members of a backup archive. docs/deployment.md describes the format."""

from typing import Any, Literal

from django.apps import apps
from django.apps.registry import Apps
from pydantic import BaseModel

MANIFEST_MEMBER = "manifest.json"
SECRET_KEY_MEMBER = "secret-key"
FILES_PREFIX = "files/"
BATCH_SIZE = 2000
TRANSIENT_MODELS = {"core.DeletionPermit", "core.RateLimitCounter", "core.Worker"}


class BackupManifest(BaseModel):
    format: Literal["readroom-backup-1"] = "readroom-backup-1"
    version: str
    migrations: list[tuple[str, str]]
    """The latest migration of each app. Together they define the schema of the stored rows."""
    rows: dict[str, int]


def get_table_member(model: Any) -> str:
    """Return the name of the archive member that holds the rows of `model`."""
    return f"tables/{model._meta.label}.jsonl"


def get_app_labels() -> list[str]:
    """Return the labels of Readroom's apps that have models."""
    configs = (app for app in apps.get_app_configs() if app.name.startswith("studies."))
    return [app.label for app in configs if app.models]


def get_stored_models(registry: Apps) -> list[Any]:
    """Return the models that a backup holds. Sessions and other transient state are left out."""
    return [
        model
        for model in registry.get_models(include_auto_created=True)
        if model._meta.app_label in get_app_labels() and model._meta.label not in TRANSIENT_MODELS
    ]
