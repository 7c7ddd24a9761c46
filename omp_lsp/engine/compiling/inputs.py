"""All that a compile's result depends on, and the key that stands for it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from omp_lsp.engine.compiling.targets import Job
from omp_lsp.engine.run import Run
from omp_lsp.ir.summary import Module
from omp_lsp.toolchain.cache import key

_HAS_INCLUDE = re.compile(rb'__has_include\w*\s*\(\s*["<]([^">\n]+)')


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


def key_of(run: Run, job: Job, inputs: Inputs) -> str:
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


def shared_headers(run: Run, system: tuple[str, ...]) -> tuple[str, ...]:
    """Units with the same system headers get the same tuple, which is then hashed once a run."""
    return run.shared.system_headers.remember(system, lambda: system)


def inputs_of(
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
        shared_headers(run, tuple(sorted(system))),
        tuple(dict.fromkeys(folders)),
        tuple(dict.fromkeys(places)),
        frozenset(words),
        tuple(os.path.join(folder, os.fsdecode(name)) for name in tested for folder in roots),
    )
    return inputs, tuple(dict.fromkeys(map(resolve, own)))


def is_system(run: Run, job: Job, path: str) -> bool:
    folder = run.texts.resolve(os.path.dirname(path))
    return f"{folder}/".startswith(job.plan.system_folders)
