"""Prints the tables of docs/performance.md. It exits with 1 if a "must" does not hold.

python -m tests.benchmarks [edit] [check] [memory] [fixpoint]
"""

import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from omp_lsp.cli.entry import collect_less
from tests.benchmarks import measure
from tests.benchmarks.programs import application


class Row(NamedTuple):
    what: str
    value: float
    must: float | None
    aim: float | None
    detail: str = ""


def ratio(what, top, bottom, must, aim, unit="s"):
    return Row(what, top / bottom, must, aim, f"{top:.3g} {unit} / {bottom:.3g} {unit}")


def edit(work):
    one, many = application(work / "one", 1), application(work / "many", 200)
    rebuild = measure.median_time(lambda: measure.build(one), 3)
    with measure.server(one, work / "cache-one") as client:
        alone, confirmed = measure.edits(client)
    rebuild_apart = measure.median_time(lambda: measure.build(one, "-fno-offload-lto"), 3)
    with measure.server(one, work / "cache-apart", "-fno-offload-lto") as client:
        apart, _ = measure.edits(client)
    with measure.server(many, work / "cache-many") as client:
        among, _ = measure.edits(client)
        hover = measure.hover_while_compiling(client)
        size = measure.memory(client)
    yield ratio("An edit to its diagnostics / compile and link", alone, rebuild, 0.25, 0.10)
    yield ratio("The same, until the link confirms them", confirmed, rebuild, None, None)
    yield ratio(
        "The same without device LTO, where all are final", apart, rebuild_apart, 0.25, 0.10
    )
    yield ratio("The edit in 200 files / in one file", among, alone, 1.5, 1.1)
    yield Row("A hover during a compile, 95th percentile (ms)", hover * 1000, 20, None)
    yield Row("The server's processes on 200 files (MB)", size / 1e6, 300, None)


def check(work):
    small, large = application(work / "small", 60), application(work / "large", 600)
    rebuild = measure.timed(lambda: measure.build(small))
    cold = measure.timed(lambda: measure.check(small, work / "cache-small"))
    unchanged = measure.median_time(lambda: measure.check(small, work / "cache-small"), 3)
    tenfold = measure.timed(lambda: measure.check(large, work / "cache-large"))
    yield ratio("A cold `check` / the build, on 60 files", cold, rebuild, 0.6, 0.3)
    yield ratio("An unchanged `check` / the build, on 60 files", unchanged, rebuild, 0.05, 0.02)
    yield ratio("A cold `check` of 600 files / of 60", tenfold, cold, 11, 10)


def memory(work):
    early, late = measure.memory_after_edits(work / "edits", work / "cache-edits", (10, 1000))
    yield ratio("Memory after 1,000 edits / after 10", late / 1e6, early / 1e6, 1.2, 1.0, "MB")


def fixpoint(_):
    collect_less()  # As the command does.
    (small, few), (large, many) = measure.fixpoint(10_000), measure.fixpoint(100_000)
    yield Row("The fixpoint on 10,000 functions (s)", small, 1, None)
    yield ratio("The fixpoint on 100,000 functions / on 10,000", large, small, None, 10)
    yield ratio("The same, in Python calls", many / 1e6, few / 1e6, 11, 10, "million")


def main(names):
    parts = {part.__name__: part for part in (edit, check, memory, fixpoint)}
    if unknown := set(names) - set(parts):
        sys.exit(f"unknown part {min(unknown)}; choose from {', '.join(parts)}")
    print("| Measure | Result | Must | Aim | From |\n| --- | --- | --- | --- | --- |", flush=True)
    missed = False
    with tempfile.TemporaryDirectory() as work:
        for name in names or parts:
            for what, value, must, aim, detail in parts[name](Path(work).resolve()):
                missed |= (over := must is not None and value > must)
                result = f"{value:.3g}{' (missed)' * over}"
                print(f"| {what} | {result} | {must or ''} | {aim or ''} | {detail} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
