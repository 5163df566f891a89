from django.apps import AppConfig
from django.db.models.signals import pre_delete


class ExperimentsConfig(AppConfig):
    name = "studies.experiments"

    def ready(self) -> None:
        from studies.datasets.models import Arm, Case
        from studies.experiments.erasure import erase_training_data

        for model in (Arm, Case):
            pre_delete.connect(erase_training_data, model)
