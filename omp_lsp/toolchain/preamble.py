"""Precompiles the standard headers that a C++ file starts with.

Only standard headers go in. They may be included twice, so the file itself compiles unchanged,
and none of the user's OpenMP directives has to survive a precompiled header.
"""

import os
import re
import shutil
import tempfile
import threading
from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from omp_lsp.model import Language
from omp_lsp.source.lexing.lexer import included_header, lex, skip_blanks
from omp_lsp.toolchain.files import Files
from omp_lsp.toolchain.frontend import dependency_flags, read_dependencies
from omp_lsp.toolchain.plan import Plan
from omp_lsp.toolchain.slots import POLL_SECONDS
from omp_lsp.toolchain.tools import Tools

K = TypeVar("K", bound=Hashable)
Headers = tuple[str, ...]

WORTH_SHARING = 3
"""Building a preamble costs a little more than one compile."""
_KEPT = 12
_MAX_DEPTH = 8
_GUARD = re.compile(
    rb"#[ \t]*pragma[ \t]+once\b"
    rb"|#[ \t]*ifndef[ \t]+(\w+_(?:H|HH|HPP|HXX|INCLUDED)_*)\s+#[ \t]*define[ \t]+\1[ \t]*\r?\n"
)
_C_HEADERS = re.compile(
    r"(assert|ctype|errno|float|inttypes|limits|math|omp|stdarg|stdbool|stddef|stdint|stdio"
    r"|stdlib|string|time|unistd|sys/time)\.h"
)


def leading_headers(files: Files, plan: Plan, source: Path) -> Headers:
    """The standard headers that the preprocessor meets before anything else of note."""
    if plan.language is not Language.CXX:
        return ()
    return tuple(dict.fromkeys(_leading(files, plan, str(source), 0)))


def _leading(files: Files, plan: Plan, path: str, depth: int) -> Iterator[str]:
    data = files.read(path) or b""
    lexed = lex(data)
    guard = _GUARD.match(lexed.code, skip_blanks(lexed.code, 0)) if depth else None
    at = guard.end() if guard else 0
    while (line := lexed.directive_at(skip_blanks(lexed.code, at))) and line.keyword == b"include":
        name, quoted = included_header(data, line) or ("", False)
        at = line.end
        folders = (*([os.path.dirname(path)] if quoted else []), *plan.user_folders)
        own = next((p for f in folders if files.read(p := os.path.join(f, name)) is not None), None)
        if own and depth < _MAX_DEPTH and quoted and own.startswith(folders[0] + "/" + name):
            yield from _leading(files, plan, own, depth + 1)
        if own or not (re.fullmatch(r"[a-z_]+", name) or _C_HEADERS.fullmatch(name)):
            return
        yield name


def shared_prefixes(wanted: Mapping[K, tuple[str, Headers]]) -> dict[K, Headers]:
    """For each compile, its longest run of headers that enough others of its plan start with."""
    left, chosen = dict(wanted), {}
    for length in range(max((len(headers) for _, headers in left.values()), default=0), 0, -1):
        starts = {n: (plan, h[:length]) for n, (plan, h) in left.items() if len(h) >= length}
        counts = Counter(starts.values())
        for name, start in starts.items():
            if counts[start] >= WORTH_SHARING:
                chosen[name] = start[1]
                del left[name]
    return chosen


@dataclass(frozen=True, slots=True)
class Preamble:
    flags: tuple[str, ...]
    dependencies: tuple[str, ...]
    digest: str
    folder: Path


class Preambles:
    """The precompiled headers. Being large and quick to make, they live in the temporary folder."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._building: dict[Hashable, threading.Lock] = {}
        self._ready: OrderedDict[Hashable, Preamble] = OrderedDict()

    def has(self, plan: Plan, headers: Headers) -> bool:
        return (plan.key, headers, "device") in self._ready

    def get(self, tools: Tools, plan: Plan, headers: Headers, side: str) -> Preamble:
        """The preamble of these headers. It has no flags if they cannot be precompiled."""
        name = (plan.key, headers, side)
        with self._lock:
            building = self._building.setdefault(name, threading.Lock())
        while not building.acquire(timeout=POLL_SECONDS):
            tools.runner.check()
        try:
            ready = self._ready.get(name)
            fresh = ready and ready.digest == _digest(tools.files, plan, ready.dependencies)
            if not (ready and fresh and ready.folder.exists()):
                if ready:
                    shutil.rmtree(ready.folder, ignore_errors=True)
                ready = _build(tools, plan, headers, side)
            self._keep(name, ready)
            return ready
        finally:
            building.release()

    def _keep(self, name: Hashable, preamble: Preamble) -> None:
        with self._lock:
            self._ready[name] = preamble
            self._ready.move_to_end(name)
            while len(self._ready) > _KEPT:
                oldest, dropped = self._ready.popitem(last=False)
                self._building.pop(oldest, None)
                shutil.rmtree(dropped.folder, ignore_errors=True)


def _digest(files: Files, plan: Plan, dependencies: tuple[str, ...]) -> str:
    shadows = "".join(files.headers_digest(folder) for folder in plan.user_folders)
    return files.system_digest(dependencies) + shadows


def _build(tools: Tools, plan: Plan, headers: Headers, side: str) -> Preamble:
    folder = Path(tempfile.mkdtemp(dir=tools.runner.processes.folder))
    header, output, rule = folder / "preamble.h", folder / "preamble.pch", folder / "preamble.d"
    header.write_text("".join(f"#include <{name}>\n" for name in headers))
    words = plan.host if side == "host" else plan.device
    # Left to each compile, the headers' own instantiations would take half of its time.
    flags = ["-emit-pch", "-fpch-instantiate-templates", *dependency_flags(rule)]
    flags += ["-o", str(output), "-x", "c++-header"]
    try:
        done = tools.runner.run([plan.compiler.binary, *words, *flags, header], plan.directory)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    found = tuple(p for p in read_dependencies(rule, plan.directory) if p != str(header))
    real = [os.path.realpath(path) for path in found]
    standard = all(p.startswith(plan.system_folders) and p not in tools.files.buffers for p in real)
    # Our own digest does the validation, by content and not by time stamp.
    use = ("-include-pch", str(output), "-fno-validate-pch") if standard and not done.status else ()
    return Preamble(use, found, _digest(tools.files, plan, found), folder)
