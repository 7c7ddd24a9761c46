"""Puts into words an exception that the user's code is not to blame for."""

import errno
import logging
import os
import sys

_log = logging.getLogger(__name__)
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_debugging() -> bool:
    return os.environ.get("OMP_LSP_DEBUG") == "1"


def machine_limit(error: BaseException) -> str | None:
    """The message for a limit of the machine, which ends all work. None for any other error."""
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        import tempfile

        # A write to the cache may fail in silence, and one to the user's files has its own error.
        return (
            f"there is no room to write in the temporary folder `{tempfile.gettempdir()}` "
            f"({error.strerror}); free some, or set `TMPDIR`"
        )
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return "the limit on processes (`ulimit -u`) leaves no room for a thread; lower `--jobs`"
    return None


def internal_error(error: Exception) -> str:
    """One line about a bug of ours or a limit of the machine. The traceback comes on request."""
    import traceback

    line = bug(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))
    return machine_limit(error) or line


def bug(cause: str, traceback: str) -> str:
    """One line about a bug of ours. Its traceback goes to the server's log."""
    _log.info("Internal error: %s", traceback)
    if is_debugging():
        print(traceback.rstrip(), file=sys.stderr)
    return f"internal error: {' '.join(cause.split())} (OMP_LSP_DEBUG=1 shows where)"
