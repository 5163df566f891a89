from django.db import models


class KeyFingerprint(models.Model):
    """The one row that identifies the secret key with which this database is used."""

    digest = models.CharField(max_length=64, help_text="An HMAC under the key without its padding.")
    prefix = models.TextField(blank=True, help_text="Leading whitespace that is part of the key.")
    suffix = models.TextField(blank=True, help_text="Trailing whitespace that is part of the key.")

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_key_fingerprint")]

    def __str__(self) -> str:
        return self.digest
