from django.apps import AppConfig
from django.db.models.signals import pre_save


class DesignConfig(AppConfig):
    name = "studies.design"

    def ready(self) -> None:
        from studies.design.renames import rename_in_drafts

        # `studies.datasets` is a lower layer, and cannot call this app.
        for model in ("datasets.Dataset", "datasets.Arm"):
            pre_save.connect(rename_in_drafts, sender=model)
