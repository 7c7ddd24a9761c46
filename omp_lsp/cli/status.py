"""How a command ends."""

import errno
import os
from enum import IntEnum


class Status(IntEnum):
    CLEAN = 0
    FINDINGS = 1
    FAILED = 2


def internal_error(error: Exception) -> str:
    """One line about a bug of ours or a limit of the machine. The traceback comes on request."""
    if os.environ.get("OMP_LSP_DEBUG") == "1":
        import traceback

        traceback.print_exception(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"there is no room to write ({error.strerror}); free some, or set `TMPDIR`"
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return "the limit on processes (`ulimit -u`) leaves no room for a thread; lower `--jobs`"
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return f"internal error: {cause} (OMP_LSP_DEBUG=1 shows where)"
