"""The limit that `-j` puts on busy processes, however many threads and runs ask for one."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator

POLL_SECONDS = 0.01


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Slots:
    """A process works only while it has a slot. Background work gets what the foreground leaves."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._busy = self._in_background = 0
        self._foreground_limits: list[int] = []
        """The limit of each piece of foreground work that waits."""
        self._background_limits: list[int] = []

    @property
    def foreground_is_shut_out(self) -> bool:
        """Whether foreground work waits, and background work has every slot that it could use."""
        with self._changed:
            return any(limit <= self._in_background for limit in self._foreground_limits)

    @contextlib.contextmanager
    def hold(self, limit: int, background: bool, check: Callable[[], None]) -> Iterator[None]:
        """Waits for one of `limit` slots. `check` raises to give up the wait."""
        with self._changed, contextlib.ExitStack() as waiting:
            limits = self._background_limits if background else self._foreground_limits
            limits.append(limit)
            waiting.callback(limits.remove, limit)
            while self._busy >= limit or (background and self._background_must_wait(limit)):
                check()
                self._changed.wait(POLL_SECONDS)
            self._busy += 1
            self._in_background += background
        try:
            yield
        finally:
            with self._changed:
                self._busy -= 1
                self._in_background -= background
                self._changed.notify_all()

    def is_wanted(self, by_any: bool) -> bool:
        """Whether foreground work waits for a slot, or with `by_any` whether any work does."""
        with self._changed:
            return bool(self._foreground_limits or (by_any and self._background_limits))

    def lend(self, limit: int, to_any: bool, check: Callable[[], None]) -> None:
        """Gives up the slot that background work holds, and takes one again once none is wanted."""
        with self._changed:
            self._busy -= 1
            self._in_background -= 1
            self._changed.notify_all()
            try:
                while (
                    self._busy >= limit
                    or self._background_must_wait(limit)
                    or self.is_wanted(to_any)
                ):
                    check()
                    self._changed.wait(POLL_SECONDS)
            finally:
                self._busy += 1
                self._in_background += 1

    def _background_must_wait(self, limit: int) -> bool:
        """One slot is kept for the foreground, so that an edit need not stop a build."""
        return bool(self._foreground_limits) or self._in_background >= max(limit - 1, 1)
