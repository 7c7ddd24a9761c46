"""The two ends of the connection. Each has a thread, so a slow client never stalls the loop."""

import asyncio
import os
import queue
import select
import threading
from collections.abc import Callable
from contextlib import suppress

_FLUSH_SECONDS = 1.0


class InputPipe:
    def __init__(self, descriptor: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._stream = asyncio.StreamReader()
        threading.Thread(target=self._pump, args=(descriptor,), daemon=True).start()

    async def readline(self) -> bytes:
        # Lets the last message's handler start, and see the documents as they were for it.
        await asyncio.sleep(0)
        return await self._stream.readline()

    async def readexactly(self, n: int) -> bytes:
        try:
            return await self._stream.readexactly(n)
        except asyncio.IncompleteReadError:
            return b""

    def _pump(self, descriptor: int) -> None:
        # RuntimeError: the loop closed first.
        with suppress(RuntimeError):
            while data := _read(descriptor):
                self._loop.call_soon_threadsafe(self._stream.feed_data, data)
            self._loop.call_soon_threadsafe(self._stream.feed_eof)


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
