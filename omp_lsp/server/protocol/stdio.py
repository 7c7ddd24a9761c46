"""The two ends of the connection. Each has a thread, so a slow client never stalls the loop."""

import asyncio
import os
import queue
import select
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from omp_lsp.server.protocol.framing import BrokenFrame, FrameReader

_FLUSH_SECONDS = 1.0


async def frames_from(descriptor: int) -> AsyncIterator[bytes | BrokenFrame]:
    """Each message's body, until the input ends."""
    loop, chunks, reader = asyncio.get_running_loop(), asyncio.Queue[bytes](), FrameReader()

    def pump() -> None:
        # RuntimeError: the loop closed first.
        with suppress(RuntimeError):
            while data := _read(descriptor):
                loop.call_soon_threadsafe(chunks.put_nowait, data)
            loop.call_soon_threadsafe(chunks.put_nowait, b"")

    threading.Thread(target=pump, daemon=True).start()
    while data := await chunks.get():
        for frame in reader.feed(data):
            yield frame
            # Lets this message's handler start, and see the documents as they were for it.
            await asyncio.sleep(0)


def _read(descriptor: int) -> bytes:
    while True:
        try:
            return os.read(descriptor, 1 << 16)
        except BlockingIOError:
            select.select([descriptor], [], [])
        except OSError:
            return b""


class OutputPipe:
    def __init__(self, descriptor: int, on_broken: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_broken = on_broken
        self._queue: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._pump, args=(descriptor,), daemon=True)
        self._thread.start()

    def write(self, data: bytes) -> None:
        self._queue.put(data)

    def close(self) -> None:
        self._queue.put(b"")
        self._thread.join(_FLUSH_SECONDS)

    def _pump(self, descriptor: int) -> None:
        try:
            while data := self._queue.get():
                _write(descriptor, memoryview(data))
        except OSError:
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._on_broken)


def _write(descriptor: int, data: memoryview) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
