"""The IR as each run of `openmp-opt` leaves it. Later passes inline its guards and barriers."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from omp_lsp.model.patterns import lazy
from omp_lsp.toolchain.compiler import Compiler
from omp_lsp.toolchain.process import Runner

_HEADING = lazy(r"^(?:; )?\*\*\* IR Dump After .*\n", re.M)
_LAST_LINE = lazy(r"(?s).*\n(?:!\d+|attributes #\d+) = [^\n]*\n")


def options(compiler: Compiler, output: Path) -> list[str]:
    """For `opt` or `-mllvm`. Files are quicker than standard error, which has no buffer."""
    in_files = [f"-ir-dump-directory={output.with_suffix('.dumps')}"] * (compiler.major >= 19)
    return ["-print-after=openmp-opt", *in_files]


def run_traced(runner: Runner, command: Sequence[str | Path], doing: str, output: Path) -> None:
    """Runs a command that may have `options`, and keeps what they print beside `output`."""
    done = runner.run(command)
    dumps = output.with_suffix(".dumps").glob("*.ll")
    in_order = sorted(dumps, key=lambda path: int(path.name.partition("-")[0]))
    dumped = os.fsdecode(b"".join(path.read_bytes() for path in in_order))
    messages, *printed = _HEADING.split(f"{done.output}\n{dumped}")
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
