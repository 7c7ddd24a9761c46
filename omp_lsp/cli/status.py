"""How a command ends."""

from enum import IntEnum


class Status(IntEnum):
    CLEAN = 0
    FINDINGS = 1
    FAILED = 2


class Interrupted(Exception):
    """A signal ended the work, and everything it started is cleaned up."""

    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal
