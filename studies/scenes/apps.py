from django.apps import AppConfig
from django.db.models.signals import post_delete


class ScenesConfig(AppConfig):
    name = "studies.scenes"

    def ready(self) -> None:
        from studies.datasets.models import Stimulus
        from studies.scenes.denoisers.pictures import schedule_picture_removal

        post_delete.connect(schedule_picture_removal, Stimulus)
