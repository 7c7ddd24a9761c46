"""The programs that include a file which a fix edits, and that were not analyzed."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from omp_lsp.engine.fixing.surroundings import Surroundings
from omp_lsp.engine.reporting.analysis import Analysis
from omp_lsp.model import Program, Snapshot

MOST_UNITS = 64
"""That one fix has compiled for the sake of other programs."""


def other_programs(
    analysis: Analysis, around: Surroundings, edited: Collection[Path]
) -> list[Program]:
    analyzed = [frozenset(image.program.units) for image in analysis.images]
    return [
        program
        for program in around.programs
        if not any(own.issuperset(program.units) for own in analyzed)
        and around.reads(edited, program.units)
    ]


def snapshot_of(edited: Snapshot, programs: Collection[Program]) -> Snapshot | None:
    """None if they are too large."""
    sources = dict.fromkeys(unit.source for program in programs for unit in program.units)
    return replace(edited, paths=tuple(sources), focus=()) if len(sources) <= MOST_UNITS else None


def headers_beyond_search(
    analysis: Analysis, around: Surroundings, edited: Collection[Path]
) -> Iterator[Path]:
    """Without a database, nothing tells who includes a header outside the folders that we read."""
    sources = {unit.source for image in analysis.images for unit in image.program.units}
    for path in sorted(set(edited) - sources) if around.searched is not None else ():
        if not any(map(path.is_relative_to, around.searched or ())):
            yield path
