"""A relay on loopback that limits downloads to one rate, shared by all its connections."""

import asyncio
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

BURST_S = 0.02


class ThrottledRelay:
    def __init__(self, port: int, bits_per_s: float) -> None:
        self.port, self.bits_per_s, self.free_at = port, bits_per_s, 0.0

    async def relay_connection(
        self, request: asyncio.StreamReader, client: asyncio.StreamWriter
    ) -> None:
        reply, server = await asyncio.open_connection("127.0.0.1", self.port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(
                self.copy_stream(request, server, False), self.copy_stream(reply, client, True)
            )

    async def copy_stream(
        self, source: asyncio.StreamReader, target: asyncio.StreamWriter, limited: bool
    ) -> None:
        with suppress(OSError):
            while chunk := await source.read(1 << 16):
                if limited:
                    start = max(self.free_at, time.monotonic() - BURST_S)
                    self.free_at = start + 8 * len(chunk) / self.bits_per_s
                    await asyncio.sleep(self.free_at - time.monotonic())
                target.write(chunk)
                await target.drain()
        target.close()


@contextmanager
def run_throttled_relay(url: str, bits_per_s: float) -> Iterator[str]:
    """Yield another address for the loopback server at `url`."""
    relay = ThrottledRelay(urlsplit(url).port or 80, bits_per_s)
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        server = runner.run(asyncio.start_server(relay.relay_connection, "127.0.0.1", 0))
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            server.close()
