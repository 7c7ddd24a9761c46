"""What a result was computed from. A result is current for as long as its basis is."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from omp_lsp.engine import Analysis
from omp_lsp.model import Program
from omp_lsp.server.files.documents import Documents
from omp_lsp.source.text import BOM


@dataclass(frozen=True)
class Basis:
    """All that decides the GPU code of one program."""

    program: Program
    """Its sources, with the compiler, the flags and the architectures of each."""
    texts: Mapping[Path, bytes]
    """Of its sources and the user's headers, without the byte order mark that editors hide."""

    @cached_property
    def sources(self) -> frozenset[Path]:
        return frozenset(unit.source for unit in self.program.units)

    def edited_files(self, documents: Documents) -> set[Path]:
        """Those whose buffers have moved on, which no analysis may have seen yet."""
        return {
            document.path
            for document in documents
            if document.edited
            and document.path in self.texts
            and self.texts[document.path] != document.data.removeprefix(BOM)
        }


def bases_of(analysis: Analysis) -> dict[str, Basis]:
    """By the program's name."""
    return {
        program.name: Basis(
            program, {path: analysis.text(path).removeprefix(BOM) for path in files}
        )
        for program, files in analysis.programs
    }
