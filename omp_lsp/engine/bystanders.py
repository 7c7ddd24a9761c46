"""The sources that an editor's analysis leaves uncompiled, and that a fix must still respect."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from omp_lsp.engine.analysis import Analysis
from omp_lsp.engine.inputs import is_system
from omp_lsp.engine.run import Run
from omp_lsp.model import Unit, UserError
from omp_lsp.project.includes import Includes
from omp_lsp.project.view import Memory, View
from omp_lsp.rules.sources import SourceFile


def bystanders(run: Run, analysis: Analysis) -> tuple[SourceFile, ...]:
    """Host code, and the programs that hold no open file. Their includes are found by a scan."""
    snapshot = analysis.snapshot
    members = [member for image in analysis.images for member in image.members]
    if not snapshot.focus or not members:
        return ()
    programs = [image.program for image in analysis.images]
    # The workspace may hold no source at all, when the open files lie outside it.
    with suppress(UserError):
        programs += run.shared.loader.load(replace(snapshot, focus=())).programs
    known = {member.job.unit.source for member in members}
    known |= {f.unit.source for image in analysis.images for f in image.failures if f.unit}
    units = {u.source: u for program in programs for u in program.units if u.source not in known}
    includes = Includes(View(Memory(), {str(p): data for p, data in snapshot.buffers.items()}))

    def scanned(unit: Unit) -> SourceFile:
        reached = includes.reach(str(unit.source), unit.flags).files
        own = sorted(Path(each) for each in reached if not is_system(run, members[0].job, each))
        files = tuple(dict.fromkeys((unit.source, *own)))
        return SourceFile(unit.source, unit.language, files, frozenset)

    return tuple(map(scanned, units.values()))
