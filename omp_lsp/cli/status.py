"""How a command ends."""

import os
from enum import IntEnum


class Status(IntEnum):
    CLEAN = 0
    FINDINGS = 1
    FAILED = 2


class Interrupted(BaseException):
    """A signal ended the work, and everything it started is cleaned up."""

    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal


def internal_error(error: Exception) -> str:
    """One line about a bug of ours. The traceback is printed too, for those who ask."""
    if os.environ.get("OMP_LSP_DEBUG") == "1":
        import traceback

        traceback.print_exception(error)
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return f"internal error: {cause} (OMP_LSP_DEBUG=1 shows where)"
