"""Reading files within limits, and telling cheaply that they have not changed.

Paths are plain strings here, since `pathlib` would be most of the cost of a repeated load.
"""

import codecs
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from omp_lsp.model import Span, UserError
from omp_lsp.toolchain.clock import is_settled

MIB = 1 << 20
SOURCE_LIMIT = 32 * MIB
DATABASE_LIMIT = 512 * MIB
TEXT_LIMIT = 4 * MIB
"""For settings, response files and `compile_flags.txt`."""

Stamp = tuple[int, int, int, int, int]
"""Mode, size, inode, and the times of the last write and the last change."""


class Unreadable(UserError):
    """A file that is missing, special, forbidden or too large."""

    def __init__(self, path: str | Path, cause: str) -> None:
        super().__init__(f"cannot read `{path}`: {cause}", Span.point(Path(path)))


def stamp(path: str | Path) -> Stamp | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mode, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def settled(mark: Stamp | None) -> bool:
    """Whether the next write must change the stamp. One in the same clock tick might not."""
    return mark is None or is_settled(mark[4])


def too_large(path: str | Path, limit: int) -> Unreadable:
    return Unreadable(path, f"it is over the limit of {limit // MIB} MiB; split it or leave it out")


def obstacle(path: str | Path, mark: Stamp | None, limit: int) -> Unreadable | None:
    """What forbids opening a file. Opening a FIFO or a device might never return."""
    if mark is None:
        return Unreadable(path, "there is no such file; check the path")
    if not stat.S_ISREG(mark[0]):
        return Unreadable(path, "it is not a regular file; put one in its place")
    return too_large(path, limit) if mark[1] > limit else None


def read_bytes(path: str | Path, limit: int) -> bytes:
    mark = stamp(path)
    if problem := obstacle(path, mark, limit):
        raise problem
    try:
        with open(path, "rb") as file:
            # Files under /proc claim to be empty, and some of them never end.
            return file.read(mark[1] if mark else 0)
    except OSError as error:
        raise Unreadable(path, (error.strerror or str(error)).lower()) from None


def read_text(path: str | Path, limit: int) -> str:
    """Decoded as file names are, so that a flag or a path keeps its bytes in any locale."""
    data = read_bytes(path, limit)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    return os.fsdecode(data.removeprefix(codecs.BOM_UTF8))


def absolute(path: str, folder: str | Path) -> str:
    """Resolved as the system would: `link/..` is the parent of the link's target."""
    return os.path.realpath(os.path.join(folder, path))


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_argument(text: str) -> bool:
    """Whether the system can take it as a path or an argument of a process."""
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeEncodeError:
        return False


def ancestors(folder: str) -> Iterator[str]:
    """The folder itself, then each one above it."""
    while True:
        yield folder
        folder, name = os.path.split(folder)
        if not name:
            return


def shared_depth(path: str, other: str) -> int:
    """How many leading folders two paths have in common."""
    return len(os.path.commonprefix([path.split("/")[:-1], other.split("/")[:-1]]))  # noqa: RUF071


def shown_path(path: str, root: str) -> str:
    return os.path.relpath(path, root) if within(path, root) and path != root else path
