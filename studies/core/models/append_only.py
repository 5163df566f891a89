"""Tables whose rows the database refuses to update or delete. `core.triggers` enforces it."""

from typing import Any, NoReturn

from django.db import IntegrityError, models, transaction


class AppendOnlyQuerySet(models.QuerySet):
    def delete(self) -> NoReturn:
        raise IntegrityError(f"{self.model.__name__} rows cannot be deleted.")


class AppendOnly(models.Model):
    """A row that never changes. Only `delete_with_dependents` on a parent row removes it."""

    objects = AppendOnlyQuerySet.as_manager()

    class Meta:
        abstract = True

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise IntegrityError(f"{type(self).__name__} rows cannot be deleted.")


class DeletionPermit(models.Model):
    """Lets the transaction that inserted it delete append-only rows.

    A permit is never committed, so no other connection can see one.
    """

    def __str__(self) -> str:
        return f"Deletion permit {self.pk}"


@transaction.atomic
def delete_with_dependents(row: models.Model) -> None:
    """Delete `row` and the rows that cascade from it, append-only ones included.

    A plain `row.delete()` raises `IntegrityError` if its cascade reaches an append-only row.
    """
    permit = DeletionPermit.objects.create()
    row.delete()
    permit.delete()
