"""Matches a remark's place with an instruction's."""

import functools
import os

from omp_lsp.ir.summary import Frame, Remark
from omp_lsp.toolchain.plan import RELATIVE_MARK

Line = tuple[str, int]


def line_of(place: Frame | Remark) -> Line:
    return file_key(place.file), place.line


@functools.lru_cache(maxsize=1 << 14)
def file_key(path: str) -> str:
    """What a file is known by, both in a remark and in the IR, however its path is spelled."""
    # A remark lacks the folder that a relative name, such as a `#line` gives, starts from.
    absolute = os.path.isabs(path) and not path.startswith(f"{RELATIVE_MARK}/")
    name = path if absolute else os.path.basename(path)
    # LLVM ends a remark's path at its first byte that is not UTF-8.
    kept = os.fsencode(name).decode("utf-8", "replace").partition("\ufffd")[0]
    return os.path.realpath(os.fsdecode(kept.encode())) if absolute else kept
