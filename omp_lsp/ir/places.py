"""Matches a remark's place with an instruction's."""

import os

from omp_lsp.ir.summary import Frame, Remark

Line = tuple[str, int]


def line_of(place: Frame | Remark) -> Line:
    return file_name(place.file), place.line


def file_name(path: str) -> str:
    """A remark keeps neither its file's folder nor every byte of its name."""
    return os.path.basename(path).encode("ascii", "ignore").decode()
