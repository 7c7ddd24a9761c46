"""Precompiles a header for one side of a compile, and says whether it can stand in for its text."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from omp_lsp.model.patterns import lazy
from omp_lsp.model.warning import ClangWarning
from omp_lsp.toolchain.frontend import dependency_flags, read_dependencies
from omp_lsp.toolchain.plan import Plan
from omp_lsp.toolchain.tools import Tools
from omp_lsp.toolchain.warnings import read_warnings

SIZE_LIMIT = 2 << 30
"""Of all precompiled headers in one cache, in bytes."""
_DIRECTIVE = lazy(rb"^\s*#\s*pragma\s+omp\s+(.*\S)", re.M)
_BLOCK = lazy(rb"(begin|end)\s+(declare\s+\w+|assumes)\b.*|(declare\s+target)")


class Precompiled(NamedTuple):
    works: bool
    dependencies: Sequence[str]
    warnings: frozenset[ClangWarning]


def precompile(
    tools: Tools, plan: Plan, side: Sequence[str], header: Path, output: Path
) -> Precompiled:
    """`side` is `plan.host` or `plan.device`."""
    with tools.runner.processes.scratch() as folder:
        # Left to each compile, the headers' own instantiations would take half of its time.
        flags = [
            "-emit-pch",
            "-fpch-instantiate-templates",
            "-fno-pch-timestamp",
            "-o",
            str(output),
        ]
        flags += [*dependency_flags(folder / "rule"), "-fno-diagnostics-use-presumed-location"]
        command: list[str | Path] = [
            plan.compiler.binary,
            *side,
            *flags,
            "-x",
            f"{plan.language}-header",
            header,
        ]
        done = tools.runner.run(command, plan.directory)
        read = [p for p in read_dependencies(folder / "rule", plan.directory) if p != str(header)]
    return Precompiled(not done.status, read, frozenset(read_warnings(done.output, plan.directory)))


def leaves_no_state(tools: Tools, plan: Plan, side: Sequence[str], header: Path) -> bool:
    """Whether no OpenMP directive reaches past the header's end.

    A precompiled header forgets an open block, a `requires` and a file-wide `assumes`.
    """
    with tools.runner.processes.scratch() as folder:
        flags = [
            "-E",
            "-P",
            "-o",
            str(folder / "text"),
            "-x",
            f"{plan.language}-header",
            str(header),
        ]
        if tools.runner.run([plan.compiler.binary, *side, *flags], plan.directory).status:
            return False
        directives = _DIRECTIVE.findall((folder / "text").read_bytes())
    depths: Counter[bytes] = Counter()
    for block in filter(None, map(_BLOCK.fullmatch, directives)):
        depths[(block[2] or block[3]).split()[-1]] += -1 if block[1] == b"end" else 1
    return not any(depths.values()) and not any(
        each.startswith((b"requires", b"assumes")) for each in directives
    )


def use_flags(precompiled: Path, skipped: int) -> list[str]:
    """`skipped` bytes of the source are what it stands in for. We validate it, by content."""
    skipping = [f"-preamble-bytes={skipped},0"] if skipped else []
    return ["-include-pch", str(precompiled), "-fno-validate-pch", *skipping]
