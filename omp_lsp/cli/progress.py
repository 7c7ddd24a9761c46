"""Shows on standard error that long work is going on. Short work shows nothing."""

import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from omp_lsp.cli import terminal
from omp_lsp.model import Progress

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

_LIVE_AFTER = 0.7
_FIRST_LINE_AFTER = 3.0
_BETWEEN_LINES = 10.0


class Meter:
    """The progress display. Any thread may `update` it; only the one that calls `tick` writes."""

    def __init__(self, color: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._color = terminal.Style.of(sys.stderr, color).color
        self._live = terminal.is_terminal(sys.stderr) and os.environ.get("TERM") != "dumb"
        self._clock = clock
        self._started = clock()
        self._due = _LIVE_AFTER if self._live else _FIRST_LINE_AFTER
        self._latest = Progress("Working", 0, 0)
        self._bar: Bar | None = None

    def update(self, progress: Progress) -> None:
        self._latest = progress

    def tick(self) -> None:
        elapsed, latest = self._clock() - self._started, self._latest
        if elapsed < self._due:
            return
        count = f"{latest.done}/{latest.total}, " if latest.total else ""
        line = terminal.printable(f"{latest.message} ({count}{elapsed:.0f} s)")
        if self._live:
            bar = self._bar = self._bar or self._start_bar()
            done, total = latest.done, latest.total or 1
            bar.update(bar.task_ids[0], description=line, completed=done, total=total, refresh=True)
        else:
            terminal.say(f"omp-lsp: {line}")
            self._due = elapsed + _BETWEEN_LINES

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _start_bar(self) -> "Bar":
        from rich.console import Console
        from rich.progress import BarColumn, TextColumn
        from rich.progress import Progress as Bar

        bar = Bar(
            BarColumn(bar_width=20),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True, no_color=not self._color, emoji=False),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.add_task("")
        bar.start()
        return bar
