from django.db import models


class RateLimitCounter(models.Model):
    """The number of requests for one action from one client address in the current window."""

    key = models.CharField(
        max_length=64, primary_key=True, help_text="An HMAC of the action and the address."
    )
    request_count = models.PositiveIntegerField(default=0)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.key
