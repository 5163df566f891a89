from typing import Any

from django.apps import AppConfig


def _expire_uploads(**_: Any) -> None:
    from studies.datasets.importing.uploads import expire_uploads

    expire_uploads()


class DatasetsConfig(AppConfig):
    name = "studies.datasets"

    def ready(self) -> None:
        from studies.core.jobs.recovery import periodic_cleanup

        periodic_cleanup.connect(_expire_uploads)
