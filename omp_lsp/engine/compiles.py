"""Each unit's IR and its summary: from memory, from the cache, or from the compiler."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from omp_lsp.analysis.runtime import has_mode_query
from omp_lsp.engine import parsing
from omp_lsp.engine.parsing import Shortcuts
from omp_lsp.engine.run import Run
from omp_lsp.engine.targets import Job
from omp_lsp.ir import bitcode
from omp_lsp.ir.summary import Entry, Module, Remark
from omp_lsp.model import Span, UserError
from omp_lsp.toolchain import frontend
from omp_lsp.toolchain.cache import digest, key
from omp_lsp.toolchain.frontend import Frontend

_HAS_INCLUDE = re.compile(rb'__has_include\w*\s*\(\s*["<]([^">\n]+)')
_KEPT_PER_UNIT = 2
_INCLUDE_SETS = 4


@dataclass(frozen=True, slots=True)
class Inputs:
    """The files that a compile read."""

    own: tuple[str, ...]
    system: tuple[str, ...]
    folders: tuple[str, ...]
    """Where a new header could hide one of them."""
    named_by_inode: tuple[str, ...]
    """The files that hold kernels, whose symbols have the inode in them."""
    first_words: frozenset[str]
    """What a new entry in one of `folders` must be called to hide a header with no suffix."""
    probed: tuple[str, ...] = ()
    """Where `__has_include` may have looked."""


_IN_MANIFEST = Inputs((), (), (), (), frozenset())


@dataclass(frozen=True, slots=True)
class Optimized:
    """What the file's own passes leave."""

    module: Module | None
    """Only under LTO, where the link starts from it."""
    entries: dict[str, Entry]
    remarks: tuple[Remark, ...]


@dataclass(frozen=True, slots=True)
class Compiled:
    key: str
    source_digest: str
    inputs: Inputs
    files: tuple[Path, ...]
    """The source, then the user's headers."""
    module: Module
    """The front end's IR."""
    ignored_attributes: frozenset[Span] = frozenset()
    has_device_code: bool = True
    later: list[Optimized] = field(default_factory=list, compare=False)
    """Holds the result of `optimize`, once someone has needed it."""


def compile_all(run: Run, jobs: Sequence[Job]) -> list[Compiled | UserError]:
    results: list[Compiled | UserError | None] = [_known(run, job) for job in jobs]
    missing = [index for index, result in enumerate(results) if result is None]
    if missing:
        run.shared.workers.warm()
        shortcuts = parsing.shortcuts(run, {index: jobs[index] for index in missing})
        fresh = run.each("Compiling", missing, lambda n: _compile(run, jobs[n], shortcuts[n])[0])
        for index, result in zip(missing, fresh, strict=True):
            results[index] = result
    return [result for result in results if result is not None]


def is_optimized(run: Run, compiled: Compiled) -> bool:
    """Takes the result from the cache, if it is there."""
    if not compiled.later and (known := run.tools.cache.get(key(compiled.key, "optimized"))):
        compiled.later.append(known)
    return bool(compiled.later)


def optimize(run: Run, job: Job, compiled: Compiled) -> None:
    compiled.later[:] = [_optimize(run, job, compiled)[0]]
    run.tools.cache.put(key(compiled.key, "optimized"), compiled.later[0])


def raw_bitcode(run: Run, job: Job, compiled: Compiled) -> bytes:
    data: bytes | None = run.tools.cache.get(key(compiled.key, "raw"))
    return data or _compile(run, job, Shortcuts())[1]


def optimized_bitcode(run: Run, job: Job, compiled: Compiled) -> bytes:
    data: bytes | None = run.tools.cache.get(key(compiled.key, "optimized bitcode"))
    return data or _optimize(run, job, compiled)[1]


def _optimize(run: Run, job: Job, compiled: Compiled) -> tuple[Optimized, bytes]:
    with run.shared.processes.scratch() as folder:
        raw = folder / "raw.bc"
        raw.write_bytes(raw_bitcode(run, job, compiled))
        try:
            output, record = frontend.optimize(run.tools, job.plan, raw, job.unit.source.name)
        except UserError as error:
            raise UserError(error.message, Span.point(job.unit.source)) from None
        data = output.read_bytes()
        module = run.read_ir(job.plan, bitcode.read_module, output) if job.plan.lto else None
        if module:
            entries = {f.symbol: f.entry for f in module.kernels if f.entry}
        else:
            queries = has_mode_query(compiled.module)
            entries = run.read_ir(job.plan, bitcode.read_entries, output, queries)
        remarks = run.in_worker(bitcode.read_remarks, record)
    run.tools.cache.put(key(compiled.key, "optimized bitcode"), data)
    return Optimized(module, entries, remarks), data


def _slot(job: Job) -> tuple[str, Path, bool]:
    return job.plan.key, job.unit.source, job.unit.offloads


def _key(run: Run, job: Job, inputs: Inputs) -> str:
    files = run.files
    hiding = [sorted(files.listing(folder) & inputs.first_words) for folder in inputs.folders]
    return key(
        (job.plan.key, str(job.unit.source), job.unit.offloads),
        [(path, files.digest(path)) for path in (*inputs.own, *inputs.probed)],
        files.system_digest(inputs.system),
        [files.headers_digest(folder) for folder in inputs.folders],
        hiding,
        [files.inode(path) for path in inputs.named_by_inode],
    )


def _manifest(run: Run, job: Job) -> str:
    source = str(job.unit.source)
    return key("inputs", job.plan.key, source, run.files.digest(source))


def _known(run: Run, job: Job) -> Compiled | None:
    source_digest = run.files.digest(str(job.unit.source))
    recent: tuple[Compiled, ...] = run.shared.compiles.get(_slot(job)) or ()
    for compiled in recent:
        if compiled.source_digest == source_digest and compiled.key == _key(
            run, job, compiled.inputs
        ):
            return compiled if compiled is recent[0] else _keep(run, job, compiled)
    for inputs in run.tools.cache.get(_manifest(run, job)) or ():
        inputs = replace(inputs, system=_shared(run, inputs.system))
        if stored := run.tools.cache.get(_key(run, job, inputs)):
            return _keep(run, job, replace(stored, inputs=inputs))
    return None


def _keep(run: Run, job: Job, compiled: Compiled) -> Compiled:
    others = (c for c in run.shared.compiles.get(_slot(job)) or () if c.key != compiled.key)
    run.shared.compiles.put(_slot(job), (compiled, *others)[:_KEPT_PER_UNIT])
    return compiled


def _shared(run: Run, system: tuple[str, ...]) -> tuple[str, ...]:
    """Units with the same system headers get the same tuple, which is then hashed once a run."""
    return run.shared.system_headers.remember(system, lambda: system)


def _compile(run: Run, job: Job, shortcuts: Shortcuts) -> tuple[Compiled, bytes]:
    # The buffers and the disk are fixed in this view before the compiler reads them.
    source_digest = run.files.digest(str(job.unit.source))
    with run.shared.processes.scratch() as folder:
        compile_ = Frontend(run.tools, job.plan, job.unit.source, folder)
        try:
            raw = parsing.parse(run, job, compile_, shortcuts)
        except UserError as error:
            if not shortcuts.headers or "did not finish" in error.message:
                raise
            # No error may come of our shortcut, so the plain compile has the last word.
            return _compile(run, job, Shortcuts())
        data = raw.read_bytes() if raw else b""
        module = run.read_ir(job.plan, bitcode.read_module, raw, True) if raw else Module({})
    inputs, files = _inputs(run, job, list(compile_.dependencies), module)
    name = _key(run, job, inputs)
    steady = run.files.held_still((*inputs.own, *inputs.system))
    if not steady:
        name = key(name, digest(data))
    ignored = frozenset(compile_.ignored_attributes)
    compiled = Compiled(name, source_digest, inputs, files, module, ignored, raw is not None)
    cache = run.tools.cache
    cache.put(key(name, "raw"), data)
    if steady:
        cache.put(name, replace(compiled, inputs=_IN_MANIFEST))
        others = (other for other in cache.get(_manifest(run, job)) or () if other != inputs)
        cache.put(_manifest(run, job), (inputs, *others)[:_INCLUDE_SETS])
        _keep(run, job, compiled)
    return compiled, data


def _inputs(
    run: Run, job: Job, dependencies: list[str], module: Module
) -> tuple[Inputs, tuple[Path, ...]]:
    source, plan, resolve = str(job.unit.source), job.plan, run.texts.resolve
    own = {source: None}
    system = []
    for path in dependencies:
        if path != source and is_system(run, job, path):
            system.append(path)
        else:
            own[path] = None
    searched = dict.fromkeys((*map(os.path.dirname, own), *plan.user_folders))
    roots = tuple(f"{folder.rstrip('/')}/" for folder in (*searched, *plan.system_folders))
    # `#include "a/b.h"` looks in the `a` of every folder that is searched.
    below = {
        f"{folder}/".removeprefix(root).rstrip("/")
        for folder in dict.fromkeys(map(os.path.dirname, dependencies))
        for root in roots
        if folder.startswith(root)
    }
    folders = [*searched]
    for folder in searched:
        names = run.files.listing(folder)
        folders += (f"{folder}/{sub}" for sub in sorted(below) if sub.partition("/")[0] in names)
    places = (kernel.place.file for kernel in module.kernels if kernel.place)
    words = {word for path in dependencies for word in path.split("/")[-3:] if "." not in word}
    words.update(sub.partition("/")[0] for sub in below)
    tested = (name for path in own for name in _HAS_INCLUDE.findall(run.files.read(path) or b""))
    inputs = Inputs(
        tuple(own),
        _shared(run, tuple(sorted(system))),
        tuple(dict.fromkeys(folders)),
        tuple(dict.fromkeys(places)),
        frozenset(words),
        tuple(os.path.join(folder, os.fsdecode(name)) for name in tested for folder in roots),
    )
    return inputs, tuple(dict.fromkeys(map(resolve, own)))


def is_system(run: Run, job: Job, path: str) -> bool:
    folder = run.texts.resolve(os.path.dirname(path))
    return f"{folder}/".startswith(job.plan.system_folders)
