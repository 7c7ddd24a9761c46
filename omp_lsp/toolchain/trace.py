"""The IR as each run of `openmp-opt` leaves it. Later passes inline its guards and barriers."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from omp_lsp.toolchain.process import Runner

OPTION = "-print-after=openmp-opt"
_HEADING = re.compile(r"^(?:; )?\*\*\* IR Dump After .*\n", re.M)
_LAST_LINE = re.compile(r"(?s).*\n(?:!\d+|attributes #\d+) = [^\n]*\n")


def run_traced(runner: Runner, command: Sequence[str | Path], doing: str, output: Path) -> None:
    """Runs a command that may have `OPTION`, and keeps what that prints beside `output`."""
    done = runner.run(command)
    messages, *printed = _HEADING.split(done.output)
    modules = []
    for text in printed:
        module = _LAST_LINE.match(text)
        modules += [module[0]] if module else []
        messages += text[module.end() if module else 0 :]
    runner.require(replace(done, output=messages), doing)
    output.with_suffix(".trace").write_bytes(os.fsencode("\0".join(modules)))


def read_trace(output: Path) -> bytes:
    """The modules of `run_traced`, with a zero byte between them."""
    return output.with_suffix(".trace").read_bytes()
