"""Chooses the text to precompile for each unit: its leading directives, or its standard headers."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from omp_lsp.engine.compiling.targets import Job
from omp_lsp.model import Language
from omp_lsp.model.patterns import lazy
from omp_lsp.source.lexing.prologue import prologue
from omp_lsp.toolchain.files import Files
from omp_lsp.toolchain.plan import Plan

_WORTH_SHARING = {Language.CXX: 3, Language.C: 8}
"""So many files pay for a preamble. It costs a little more than one compile, and C parses fast."""
_MAX_DEPTH = 8
_STANDARD = lazy(
    r"[a-z_]+|(assert|ctype|errno|float|inttypes|limits|math|omp|stdarg|stdbool|stddef|stdint|stdio"
    r"|stdlib|string|time|unistd|sys/time)\.h"
)


class Prologue(NamedTuple):
    """The text of a header that means the same wherever it lies."""

    lines: tuple[bytes, ...]
    skipped: int
    """The bytes of the source that it replaces: 0 for standard headers, which may repeat."""


def whole_prologues(files: Files, job: Job) -> list[Prologue]:
    """Each run of the leading directives that ends with an `#include`, the longest first."""
    folder, lines, found = job.unit.source.parent, list[bytes](), []
    is_heavy = job.plan.language is Language.CXX
    for line in prologue(files.read(str(job.unit.source)) or b""):
        lines.append(line.text)
        if line.header:
            name, quoted = line.header
            is_heavy = is_heavy or not _STANDARD.fullmatch(name)
            if quoted and files.read(beside := os.path.join(folder, name)) is not None:
                lines[-1] = b'#include "%s"' % os.fsencode(beside)
        if line.can_end and is_heavy:
            found.append(Prologue(tuple(lines), line.end))
    return found[::-1]


def standard_prologues(files: Files, job: Job) -> list[Prologue]:
    """Each run of the standard headers that the preprocessor meets first, the longest first."""
    if job.plan.language is not Language.CXX:
        return []
    headers = dict.fromkeys(_standard(files, job.plan, str(job.unit.source), 0))
    lines = tuple(b"#include <%s>" % name.encode() for name in headers)
    return [Prologue(lines[:count], 0) for count in range(len(lines), 0, -1)]


def _standard(files: Files, plan: Plan, path: str, depth: int) -> Iterator[str]:
    for line in prologue(files.read(path) or b"", past_guard=depth > 0):
        name, quoted = line.header or ("", False)
        folders = (*([os.path.dirname(path)] if quoted else []), *plan.user_folders)
        own = next((p for f in folders if files.read(p := os.path.join(f, name)) is not None), None)
        if own and depth < _MAX_DEPTH and quoted and own.startswith(folders[0] + "/" + name):
            yield from _standard(files, plan, own, depth + 1)
        if own or not _STANDARD.fullmatch(name):
            return
        yield name


def shared(
    jobs: Mapping[int, Job], choices: Mapping[int, Sequence[Prologue]]
) -> dict[int, Prologue]:
    """For each compile, its longest prologue that enough others of its plan start with."""
    left, chosen = dict(choices), {}
    for length in sorted({len(each.lines) for own in left.values() for each in own}, reverse=True):
        starts = {n: each for n, own in left.items() for each in own if len(each.lines) == length}
        counts = Counter((jobs[n].plan.key, each.lines) for n, each in starts.items())
        for n, each in starts.items():
            if counts[jobs[n].plan.key, each.lines] >= _WORTH_SHARING[jobs[n].plan.language]:
                chosen[n] = each
                del left[n]
    return chosen
