"""Django's `flush`, which empties every table, the append-only ones included."""

from typing import Any

from django.core.management.commands import flush

from studies.core.triggers import create_append_only_triggers, drop_flush_triggers


class Command(flush.Command):
    def handle(self, **options: Any) -> None:
        drop_flush_triggers(options["database"])
        try:
            super().handle(**options)
        finally:
            create_append_only_triggers(options["database"])
