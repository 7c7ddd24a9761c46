"""Asks clang for the warnings that the rules read, and picks them from its output."""

import re
from collections.abc import Sequence
from pathlib import Path

from omp_lsp.disk.paths import absolute
from omp_lsp.model import Related, Span
from omp_lsp.model.patterns import lazy
from omp_lsp.model.warning import ClangWarning

_RELAYED = (
    "openmp-target",
    "openmp-target-exception",
    "openmp-clauses",
    "source-uses-openmp",
    "extra-tokens",
)
_UNKNOWN_PRAGMAS = "unknown-pragmas"
_SILENCED = "-Wno-omp-lsp-silenced"
"""Stands where the build has `-w`. Clang passes over a group that it does not know."""
_PROMOTED = lazy(r": (?:fatal )?error: .* \[-W[^\]]+\]$", re.M)
_EXCEPTION_SWITCH = lazy(r"-W(no-)?(openmp(-target-exception)?|everything)")
_WARNING = lazy(r"^([^<\n].*?):(\d+):(\d+): warning: (.*)((?:\n(?!.*: warning: ).+)*)", re.M)
_NOTE = lazy(r"^([^<\n].*?):(\d+):(\d+): note: (.*)", re.M)


def with_warnings(flags: Sequence[str]) -> list[str]:
    """Returns a unit's flags, changed so that clang prints the warnings that the rules need.

    `-w` then silences only those that are relayed. The rest are evidence for our own checks.
    """
    changed = [flag for flag in flags if flag != "-w"]
    if "-w" in flags:
        changed += ["-Wno-unknown-warning-option", _SILENCED]
        changed += (f"-Wno-{group}" for group in _RELAYED)
    return [*changed, f"-W{_UNKNOWN_PRAGMAS}"]


def may_pass_silenced(flags: Sequence[str], output: str) -> bool:
    """Whether a compile failed on a warning that a pragma made an error, and its `-w` would not."""
    return _SILENCED in flags and _PROMOTED.search(output) is not None


def warns_of_exceptions(flags: Sequence[str]) -> bool:
    """True unless the flags silence clang's warning on a `throw` in device code."""
    switches = [flag for flag in flags if _EXCEPTION_SWITCH.fullmatch(flag)]
    return not (switches and switches[-1].startswith("-Wno-"))


def read_warnings(output: str, directory: Path) -> list[ClangWarning]:
    """Returns the warnings that concern OpenMP, an assumption or an unknown pragma."""

    def span(match: re.Match[str]) -> Span:
        return Span.point(Path(absolute(match[1], directory)), int(match[2]), int(match[3]))

    warnings = []
    for warning in _WARNING.finditer(output):
        text, _, flag = warning[4].partition(" [-W")
        group = flag.removesuffix("]")
        if group in (*_RELAYED, _UNKNOWN_PRAGMAS) or "assume" in text:
            notes = tuple(Related(span(note), note[4]) for note in _NOTE.finditer(warning[5]))
            warnings.append(ClangWarning(span(warning), text, group, notes))
    return warnings
