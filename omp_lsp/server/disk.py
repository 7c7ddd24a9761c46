"""Notices changes to the files that a scope depends on, by their times and sizes."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from omp_lsp.server.documents import C_SUFFIXES

SETUP_NAMES = frozenset({".omp-lsp.toml", "compile_commands.json", "compile_flags.txt"})
# A workspace folder can be someone's whole home.
_MOST_ENTRIES = 20_000
# The kernel stamps files from a clock that lags by up to a tick.
_CLOCK_LAG_NS = 10_000_000

_Stamp = tuple[int, int, int, int] | None


def shapes_a_project(path: Path) -> bool:
    return path.name in SETUP_NAMES or path.suffix in C_SUFFIXES


class Poller:
    """Each call returns what changed since the last. They block, so they run on a thread."""

    def __init__(self, root: Path, depth: int | None) -> None:
        self._root = root
        self._depth = depth
        self._setup = {folder / name for folder in (root, *root.parents) for name in SETUP_NAMES}
        self._stamps: dict[Path, _Stamp] = {}
        self._tree: set[Path] | None = None

    def changes(self, files: Iterable[Path], read_at: int, walk: bool) -> set[Path]:
        """`files` were read no sooner than `read_at`. To `walk` finds new sources too."""
        tree = set(self._walk()) if walk else set()
        changed = tree ^ self._tree if walk and self._tree is not None else set()
        self._tree = tree if walk else None
        stamps = {path: _stamp(path) for path in {*files, *self._setup, *tree}}
        for path, stamp in stamps.items():
            if path in self._stamps:
                if stamp != self._stamps[path]:
                    changed.add(path)
            elif stamp and stamp[0] >= read_at - _CLOCK_LAG_NS:
                changed.add(path)
        self._stamps = stamps
        return changed

    def accept(self, paths: Iterable[Path]) -> None:
        """The client has reported these changes already."""
        self._stamps = self._stamps | {path: _stamp(path) for path in paths}

    def _walk(self) -> Iterator[Path]:
        folders, seen = deque([(os.fspath(self._root), 0)]), 0
        while folders and seen < _MOST_ENTRIES:
            folder, depth = folders.popleft()
            for entry in _entries(folder):
                seen += 1
                if entry.name in SETUP_NAMES:
                    yield Path(entry.path)
                elif entry.name.startswith("."):
                    continue
                elif entry.is_dir(follow_symlinks=False):
                    if depth != self._depth:
                        folders.append((entry.path, depth + 1))
                elif os.path.splitext(entry.name)[1] in C_SUFFIXES:
                    yield Path(entry.path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _stamp(path: Path) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino
