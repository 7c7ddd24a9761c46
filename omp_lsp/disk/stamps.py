"""Tells without reading a file that it has not changed, and how far that can be trusted."""

import os
import time
from pathlib import Path
from typing import NamedTuple

_SECOND_NS = 1_000_000_000
TICK_NS = 20_000_000
"""The kernel stamps files from a clock that moves in ticks, and lags by up to one."""


class Stamp(NamedTuple):
    mode: int
    size: int
    inode: tuple[int, int]
    """With its device."""
    written_ns: int
    changed_ns: int

    @property
    def rounded_off_ns(self) -> int:
        """How much a file system that keeps whole seconds may have cut off. FAT counts in two."""
        return 2 * _SECOND_NS + TICK_NS if self.changed_ns % _SECOND_NS == 0 else 0

    def is_settled(self) -> bool:
        """Whether any write from now on must change the stamp. Ask before reading the file."""
        return abs(time.time_ns() - self.changed_ns) > (self.rounded_off_ns or TICK_NS)


def stamp(path: str | Path) -> Stamp | None:
    """None for a file that is not there."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    inode = status.st_dev, status.st_ino
    return Stamp(status.st_mode, status.st_size, inode, status.st_mtime_ns, status.st_ctime_ns)
