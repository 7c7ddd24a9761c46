"""Matches a remark's place with an instruction's."""

import os

from omp_lsp.ir.summary import Frame, Remark

Line = tuple[str, int]


def line_of(place: Frame | Remark) -> Line:
    """A remark keeps neither its file's folder nor every byte of its name."""
    return os.path.basename(place.file).encode("ascii", "ignore").decode(), place.line
