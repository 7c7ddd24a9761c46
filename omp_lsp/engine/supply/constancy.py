"""Whether the host ever changes a variable, which would leave a copy on the device stale."""

import re
from dataclasses import replace
from pathlib import Path

from omp_lsp.engine.compiling import host_code
from omp_lsp.engine.compiling.images import Image
from omp_lsp.engine.run import Run
from omp_lsp.ir import names
from omp_lsp.ir.summary import Module
from omp_lsp.model import UserError
from omp_lsp.source.text import encode

_MOST_UNITS = 16
"""Past so many files that name a variable, compiling them all is not worth the answer."""


def may_change(run: Run, image: Image, home: Module, symbol: str) -> bool:
    """`home` is the host's IR of a file that defines or uses the variable. In doubt, it may."""
    if symbol in home.demands.changed:
        return True
    if symbol not in home.defined and symbol not in home.needed:
        return False
    try:
        return not image.has_main(run) or _changes_elsewhere(run, image, symbol)
    except UserError:
        return True


def _changes_elsewhere(run: Run, image: Image, symbol: str) -> bool:
    """Every program has a say, since they may share the file that defines the variable."""
    snapshot, like = run.snapshot, image.members[0].job.plan
    in_root = any(path.is_relative_to(snapshot.root) for path in snapshot.paths)
    paths = tuple(dict.fromkeys((snapshot.root,) * in_root + snapshot.paths))
    project = run.shared.loader.load(replace(snapshot, paths=paths, focus=()))
    programs = (image.program, *project.programs, *project.host_programs)
    units = {unit: each for each in programs for unit in each.units}
    units |= {unit: each for each in programs for unit in each.host_units}
    word = re.compile(rb"\b%s\b" % re.escape(encode(names.unqualified(names.demangle(symbol)))))
    naming = [
        unit
        for unit, files in zip(units, run.shared.loader.includes(snapshot, [*units]), strict=True)
        if any(word.search(run.texts.text(path).data) for path in (unit.source, *map(Path, files)))
    ]
    jobs = (host_code.host_job(run, like, units[unit], unit) for unit in naming)
    modules = (host_code.host_code(run, job).module for job in jobs)
    return len(naming) > _MOST_UNITS or any(symbol in each.demands.changed for each in modules)
