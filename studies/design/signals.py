"""Life-cycle events for the apps that build on this one. Receivers run in the same transaction."""

from django.dispatch import Signal

phase_ended = Signal()
"""Sent with `phase` and `user` when a pilot ends or the study closes."""

case_withdrawn = Signal()
"""Sent with `withdrawal` and `user`."""
