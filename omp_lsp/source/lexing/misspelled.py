"""Offload directives whose `omp` is missing or misspelled, which a compiler ignores."""

import re

from omp_lsp.model.patterns import lazy

_BLANKS = rb"(?:[ \t]|\\\r?\n)"
# `#pragma target(...)` is a pragma of other compilers, which names a processor or a system.
_WITHOUT_OMP = lazy(
    rb'(?:\w+\s*\(\s*"?)?%(blanks)s*'
    rb"(?P<words>(?:(?!omp\b)(?i:omp|opm|openmp)%(blanks)s+)?"
    rb"(?P<name>(?:(?:begin|end)%(blanks)s+)?declare%(blanks)s+target\b|target\b(?![ \t]*\()))"
    % {b"blanks": _BLANKS}
)


def offload_without_omp(data: bytes, offset: int = 0) -> re.Match[bytes] | None:
    """Matches a pragma's words at an offset, bare or as the argument of `_Pragma` or of a macro.

    The group `name` is the directive's name, and `words` starts at a misspelled `omp` before it.
    """
    return _WITHOUT_OMP.match(data, offset)
