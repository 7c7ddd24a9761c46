"""All that a compile's result depends on, and the key that stands for it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from omp_lsp.engine.compiling.targets import Job
from omp_lsp.engine.run import Run
from omp_lsp.ir.summary import Module
from omp_lsp.toolchain.cache import key
from omp_lsp.toolchain.files import COMPUTED_NAME
from omp_lsp.toolchain.plan import Plan

Names = Mapping[str, set[str]]
"""The names that an `#include` may have used: each one's last part, by what comes before it."""


@dataclass(frozen=True, slots=True)
class Inputs:
    """The files that a compile read."""

    own: tuple[str, ...] = ()
    system: tuple[str, ...] = ()
    named_by_inode: tuple[str, ...] = ()
    """The files that hold kernels, whose symbols have the inode in them."""

    @property
    def files(self) -> tuple[str, ...]:
        return self.own + self.system


def key_of(run: Run, job: Job, inputs: Inputs) -> str:
    inodes = [run.files.inode(path) for path in inputs.named_by_inode]
    unit = job.unit
    return key(
        job.plan.key, str(unit.source), unit.offloads, inodes, fingerprint(run, job.plan, inputs)
    )


def fingerprint(run: Run, plan: Plan, inputs: Inputs) -> str:
    """Changes with a file's content, and with a header that an include would now find."""
    files = run.files
    folders = tuple(dict.fromkeys((*map(os.path.dirname, inputs.own), *plan.user_folders)))
    tested = [name for path in inputs.own for name in files.tested_headers(path)]
    names = _names(run, inputs.own, (*folders, *plan.system_folders), tested)
    every = [files.headers_digest(folder) for folder in folders if COMPUTED_NAME in tested]
    return key(
        [(path, files.digest(path)) for path in inputs.own],
        files.system_digest(inputs.system),
        [list(_found(run, folder, names)) for folder in folders],
        [_hiding_system(run, plan, inputs.system, folder) for folder in folders],
        [list(_found(run, f, _names(run, (), (), tested))) for f in plan.system_folders if tested],
        every,
    )


def _hiding_system(run: Run, plan: Plan, system: tuple[str, ...], folder: str) -> str:
    """Many units share their system headers and their folders, so each pair is looked at once."""

    def names() -> Names:
        tested = (name for path in system for name in run.files.tested_headers(path))
        return _names(run, system, plan.system_folders, tested)

    # The tuple is held beside the names, so that its `id` stays its own.
    _, known = run.memo.remember((id(system), plan.key), lambda: (system, names()))
    name = (id(system), plan.key, folder)
    return str(run.memo.remember(name, lambda: key(list(_found(run, folder, known)))))


def _names(run: Run, paths: Iterable[str], roots: Sequence[str], tested: Iterable[str]) -> Names:
    by_folder: dict[str, set[str]] = {}
    for path in paths:
        folder, _, name = path.rpartition("/")
        by_folder.setdefault(folder, set()).add(name)
    names: dict[str, set[str]] = {}
    starts = {f"{root.rstrip('/')}/" for root in roots}
    for folder, own in by_folder.items():
        for spelled in {f"{folder}/", f"{run.texts.resolve(folder)}/"}:
            for root in filter(spelled.startswith, starts):
                names.setdefault(spelled.removeprefix(root).rstrip("/"), set()).update(own)
    for below, _, name in (each.rpartition("/") for each in tested):
        names.setdefault(below, set()).add(name)
    return names


def _found(run: Run, folder: str, names: Names) -> Iterator[tuple[str, list[str]]]:
    """Those of the names that a search of one folder finds."""
    listing = run.files.listing
    for below in sorted(names):
        if below.partition("/")[0] in ("", ".", "..") or below.partition("/")[0] in listing(folder):
            inside = os.path.join(folder, below) if below else folder
            if present := listing(inside) & names[below]:
                yield below, sorted(present)


def shared_headers(run: Run, inputs: Inputs) -> Inputs:
    """Units with the same system headers get the same tuple, which is then hashed once a run."""
    system = run.shared.system_headers.remember(inputs.system, lambda: inputs.system)
    return replace(inputs, system=system)


def read_inputs(
    run: Run, plan: Plan, dependencies: Iterable[str], source: Path | None = None
) -> Inputs:
    own, system = dict.fromkeys([str(source)] if source else []), set()
    for path in dependencies:
        if path not in own and is_system(run, plan, path):
            system.add(path)
        else:
            own[path] = None
    return shared_headers(run, Inputs(tuple(own), tuple(sorted(system))))


def inputs_of(
    run: Run, job: Job, dependencies: Iterable[str], module: Module
) -> tuple[Inputs, tuple[Path, ...]]:
    """With the source and the user's headers."""
    inputs = read_inputs(run, job.plan, dependencies, job.unit.source)
    holders = tuple(dict.fromkeys(kernel.place.file for kernel in module.kernels if kernel.place))
    files = tuple(dict.fromkeys(map(run.texts.resolve, inputs.own)))
    return replace(inputs, named_by_inode=holders), files


def is_system(run: Run, plan: Plan, path: str) -> bool:
    folder = run.texts.resolve(os.path.dirname(path))
    return f"{folder}/".startswith(plan.system_folders)
