"""How far a file's time stamp can be trusted to show its next write."""

import time

_SECOND_NS = 1_000_000_000
_TICK_NS = 20_000_000
"""The kernel stamps files from a clock that moves in ticks, and lags by up to one."""


def is_coarse(changed_ns: int) -> bool:
    """Whether a file's time seems to come from a file system that keeps only whole seconds."""
    return changed_ns % _SECOND_NS == 0


def grain_ns(changed_ns: int) -> int:
    """How long after its stamp a file may be written and keep it. FAT counts in two seconds."""
    return _TICK_NS + (2 * _SECOND_NS if is_coarse(changed_ns) else 0)


def is_settled(changed_ns: int) -> bool:
    """Whether any write from now on must change the stamp. Ask before reading the file."""
    return abs(time.time_ns() - changed_ns) > grain_ns(changed_ns)
