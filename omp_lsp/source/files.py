"""Sources on disk. Fixed ones are written all or none, and each in one step."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

from omp_lsp.model import Span, UserError


def read_disk(path: Path) -> bytes:
    """Empty for a file that is gone, special or unreadable."""
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""


def write_sources(changes: Mapping[Path, tuple[bytes, bytes]]) -> None:
    """Replaces each file's expected bytes by its new ones.

    Raises UserError, and leaves every file as it was, if one has changed or cannot be written.
    """
    pending = {Path(os.path.realpath(path)): pair for path, pair in changes.items()}
    pending = {path: (old, new) for path, (old, new) in pending.items() if old != new}
    staged: dict[Path, Path] = {}
    replaced: list[Path] = []
    path = Path()
    try:
        for path, (expected, new) in pending.items():
            _check(path, expected)
            staged[path] = _stage(path, new)
        # Staging waits for the disk, which is long enough for an editor to save.
        for path, (expected, _) in pending.items():
            _check(path, expected)
        for path, copy in staged.items():
            copy.replace(path)
            replaced.append(path)
    except OSError as error:
        for done in replaced:
            with contextlib.suppress(OSError):
                _stage(done, pending[done][0]).replace(done)
        problem = f"cannot be replaced ({error.strerror or error})"
        raise _refusal(path, problem, "Check the file and its folder, then run again") from error
    finally:
        for copy in staged.values():
            copy.unlink(missing_ok=True)


def _refusal(path: Path, problem: str, step: str) -> UserError:
    return UserError(f"{path} {problem}, so no fix was written. {step}.", Span.point(path))


def _check(path: Path, expected: bytes) -> None:
    if not path.is_file() or path.read_bytes() != expected:
        raise _refusal(path, "has changed since it was analyzed", "Run the command again")
    # A rename needs no leave from the file itself, so ask for that first.
    if not os.access(path, os.W_OK):
        raise _refusal(path, "is read-only", "Make it writable, or use --diff to see the edits")


def _stage(path: Path, content: bytes) -> Path:
    """A file beside `path`, with its mode and owner, that a rename can put in its place."""
    status = path.stat()
    descriptor, name = tempfile.mkstemp(prefix=".omp-lsp-", suffix=".tmp", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            # Only root may give a file away, but its group can often be kept.
            for owner in (-1, status.st_uid):
                with contextlib.suppress(OSError):
                    os.fchown(descriptor, owner, status.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
            os.fsync(descriptor)
    except BaseException:
        os.unlink(name)
        raise
    return Path(name)
