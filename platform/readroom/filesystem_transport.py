"""Kombu's filesystem transport, made safe against processes that are killed while they write."""

from collections.abc import Callable
from queue import Empty
from typing import Any

from kombu.exceptions import ChannelError
from kombu.transport import filesystem, virtual


class CrashSafeChannel(filesystem.Channel):
    # Fan-out keeps a table of queues in a file, which stops all delivery if it is left empty.
    supports_fanout = False
    get_table = virtual.Channel.get_table

    # Both arguments are required here: the transport, which is the only caller, passes both.
    def drain_events(  # type: ignore[override]
        self, timeout: float | None, callback: Callable[..., None]
    ) -> None:
        """Pass the next message to `callback`, or raise `Empty` if there is no readable one.

        Kombu writes a message in place, so it can be truncated. Such a message is dropped, and
        `resend_queued_jobs` replaces it. Errors that `callback` raises are not caught.
        """
        deliveries: list[tuple[Any, ...]] = []
        try:
            super().drain_events(timeout, lambda *arguments: deliveries.append(arguments))
        except (ValueError, ChannelError):
            raise Empty from None
        for arguments in deliveries:
            callback(*arguments)


class CrashSafeTransport(filesystem.Transport):
    Channel = CrashSafeChannel
