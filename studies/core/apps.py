from django.apps import AppConfig
from django.db.models.signals import post_migrate


class CoreConfig(AppConfig):
    name = "studies.core"

    def ready(self) -> None:
        from axes.signals import user_locked_out
        from django.contrib.auth.signals import user_logged_in

        from studies.core import accounts
        from studies.core.jobs.recovery import periodic_cleanup
        from studies.core.throttle import delete_expired_counters
        from studies.core.triggers import create_append_only_triggers

        post_migrate.connect(create_append_only_triggers, sender=self)
        user_logged_in.connect(accounts.record_sign_in)
        user_locked_out.connect(accounts.record_lockout)
        periodic_cleanup.connect(accounts.clear_expired_sessions)
        periodic_cleanup.connect(delete_expired_counters)
