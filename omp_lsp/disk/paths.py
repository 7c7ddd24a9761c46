"""Paths as plain strings, since `pathlib` would be most of the cost of a repeated load."""

import os
from collections.abc import Iterator
from pathlib import Path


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


def repository_of(path: str | Path) -> str | None:
    """The top of the innermost git checkout that holds a path. A submodule is one of its own."""
    return next((top for top in ancestors(str(path)) if os.path.exists(f"{top}/.git")), None)
