from django.apps import AppConfig


class ResultsConfig(AppConfig):
    name = "studies.results"

    def ready(self) -> None:
        from studies.design.signals import case_withdrawn, phase_ended
        from studies.results.versions import freeze_results, record_withdrawal

        phase_ended.connect(freeze_results)
        case_withdrawn.connect(record_withdrawal)
