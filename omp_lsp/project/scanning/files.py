"""The files as one load sees them, with a record of all that it looked at.

A result stays good for as long as everything in its record looks the same. That is how a
keystroke costs one scan of a buffer and one `stat` for each file.
"""

import os
import stat
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar, cast

from omp_lsp.disk import reading
from omp_lsp.disk.reading import SOURCE_LIMIT, UnreadableFile
from omp_lsp.disk.stamps import Stamp, stamp
from omp_lsp.toolchain.cache import Memo

T = TypeVar("T")
Scanner = Callable[[bytes], T]

_MAX_SCANS = 50_000
_MAX_RESULTS = 16

_Identity = tuple[int, tuple[int, int]] | None
"""A file's mode and inode."""


def _identity(mark: Stamp | None) -> _Identity:
    return (mark.mode, mark.inode) if mark else None


def _is_settled(mark: Stamp | None) -> bool:
    return mark is None or mark.is_settled()


@dataclass(slots=True)
class _Observations:
    identities: dict[str, _Identity] = field(default_factory=dict)
    stamps: dict[str, Stamp | None] = field(default_factory=dict)
    answers: dict[tuple[Callable[[str], Any], str], object] = field(default_factory=dict)
    buffers: dict[tuple[str, Scanner[Any]], object] = field(default_factory=dict)
    settled: bool = True


class LoadCache:
    """What outlives a load. The least recently used goes first."""

    def __init__(self) -> None:
        self.scans: Memo[tuple[object, object]] = Memo(_MAX_SCANS)
        self.results: Memo[tuple[_Observations, object]] = Memo(_MAX_RESULTS)


class FileView:
    def __init__(self, memory: LoadCache, buffers: Mapping[str, bytes]) -> None:
        self.buffers = buffers
        self._memory = memory
        self._record = _Observations()
        self._scans: dict[tuple[str, Scanner[Any]], object] = {}
        self._resolved: dict[str, str] = {}
        self.resolve_folder: Callable[[str], str] = cache(os.path.realpath)

    def exists(self, path: str) -> bool:
        return path in self.buffers or self._mode(path) != 0

    def is_file(self, path: str) -> bool:
        return path in self.buffers or stat.S_ISREG(self._mode(path))

    def is_folder(self, path: str) -> bool:
        return stat.S_ISDIR(self._mode(path))

    def resolve(self, path: str) -> str:
        """`realpath`, at one system call for a file in a folder that was resolved before."""
        if path not in self._resolved:
            folder, name = os.path.split(path)
            if name in ("", ".", "..") or os.path.islink(path):
                self._resolved[path] = os.path.realpath(path)
            else:
                self._resolved[path] = os.path.join(self.resolve_folder(folder), name)
        return self._resolved[path]

    def listing(self, folder: str) -> list[os.DirEntry[str]]:
        self._watch(folder)
        return reading.folder_entries(folder)

    def ask(self, question: Callable[[str], T], path: str) -> T:
        """For what is cheap to find again, in folders too busy to watch, such as `/tmp`."""
        answers = self._record.answers
        if (question, path) not in answers:
            answers[question, path] = question(path)
        return cast(T, answers[question, path])

    def text(self, path: str, limit: int) -> str:
        """From the disk: a build reads its own files there, whatever an editor holds."""
        self._watch(path)
        return reading.read_text(path, limit)

    def problem(self, path: str) -> UnreadableFile | None:
        """Why a source cannot be compiled, if it cannot."""
        if path in self.buffers:
            over = self.scan(path, _oversized)
            return reading.too_large(path, SOURCE_LIMIT) if over else None
        return reading.obstacle(path, self._watch(path), SOURCE_LIMIT)

    def scan(self, path: str, scanner: Scanner[T]) -> T | None:
        """What a pure function makes of a source's bytes; None if they cannot be read."""
        key = (path, scanner)
        if key not in self._scans:
            self._scans[key] = self._scan(path, scanner)
        if path in self.buffers:
            self._record.buffers[key] = self._scans[key]
        return cast(T | None, self._scans[key])

    def remember(self, key: Hashable, compute: Callable[["FileView"], T]) -> T:
        """The result of `compute`, which must look at files only through the view it is given."""
        known = self._memory.results.get(key)
        if known is None or not self._holds(known[0]):
            inner = FileView(self._memory, self.buffers)
            try:
                known = (inner._record, compute(inner))
            finally:
                self._absorb(inner._record)
        else:
            self._absorb(known[0])
        self._memory.results.put(key, known)
        return cast(T, known[1])

    def _absorb(self, record: _Observations) -> None:
        self._record.identities.update(record.identities)
        self._record.stamps.update(record.stamps)
        self._record.answers.update(record.answers)
        self._record.buffers.update(record.buffers)
        self._record.settled &= record.settled

    def _holds(self, record: _Observations) -> bool:
        return (
            record.settled
            and all(self._scan(*key) == value for key, value in record.buffers.items())
            and all(ask(path) == answer for (ask, path), answer in record.answers.items())
            and all(stamp(path) == mark for path, mark in record.stamps.items())
            # The stamps were just found to be current, so their files need no second look.
            and all(
                _identity(record.stamps.get(path) or stamp(path)) == known
                for path, known in record.identities.items()
            )
        )

    def _mode(self, path: str) -> int:
        known = self._record.identities
        if path not in known:
            known[path] = _identity(stamp(path))
        identity = known[path]
        return identity[0] if identity else 0

    def _watch(self, path: str) -> Stamp | None:
        stamps = self._record.stamps
        if path not in stamps:
            stamps[path] = stamp(path)
            self._record.settled &= _is_settled(stamps[path])
        return stamps[path]

    def _scan(self, path: str, scanner: Scanner[T]) -> T | None:
        data = self.buffers.get(path)
        if data is not None and len(data) > SOURCE_LIMIT and scanner is not _oversized:
            return None
        mark = self._watch(path) if data is None else None
        version = mark if data is None else (len(data), hash(data))
        known = self._memory.scans.get((path, scanner))
        if known is None or known[0] != version:
            lasting = _is_settled(mark)
            try:
                data = reading.read_bytes(path, SOURCE_LIMIT) if data is None else data
            except UnreadableFile:
                return None
            known = (version if lasting else object(), scanner(data))
            self._memory.scans.put((path, scanner), known)
        return cast(T, known[1])


def _oversized(data: bytes) -> bool:
    return len(data) > SOURCE_LIMIT
