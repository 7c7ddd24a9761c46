"""Limits the length of each examined loop by the values that the host can give its kernel."""

from collections.abc import Mapping

from omp_lsp.analysis.world import Node
from omp_lsp.engine.compiling.compiles import host_bitcode
from omp_lsp.engine.compiling.component import Component, Member
from omp_lsp.engine.compiling.host_code import host_code
from omp_lsp.engine.run import Run
from omp_lsp.engine.supply.independence import LoopExam
from omp_lsp.ir import bitcode
from omp_lsp.ir.ranges import Input, Interval, evaluate, inputs_of
from omp_lsp.model import Span
from omp_lsp.toolchain.cache import key

Given = dict[str, dict[Input, Interval]]


def with_host_limits(
    run: Run, component: Component, examined: Mapping[Node, LoopExam]
) -> dict[Node, LoopExam]:
    wanted: dict[int, dict[str, list[Input]]] = {}
    for kernel, exam in examined.items():
        if inputs := {each for loop in exam.loops.values() for each in inputs_of(loop.length)}:
            wanted.setdefault(kernel.module, {})[kernel.function.symbol] = sorted(inputs, key=repr)
    files = run.all("", list(wanted), lambda n: _given(run, component.members[n], wanted[n]))
    given = {symbol: own for file in files for symbol, own in file.items()}

    def limited(kernel: Node, exam: LoopExam) -> LoopExam:
        own = given.get(kernel.function.symbol, {})
        loops = {
            path: loop._replace(length=evaluate(loop.length, lambda i: own.get(i, Interval())))
            for path, loop in exam.loops.items()
        }
        return exam._replace(loops=loops)

    return {kernel: limited(kernel, exam) for kernel, exam in examined.items()}


def _given(run: Run, member: Member, wanted: Mapping[str, list[Input]]) -> Given:
    def read() -> Given:
        compiled = member.compiled
        data = host_bitcode(run, compiled.key) or host_code(run, member.job).bitcode
        return run.read_bitcode(member.job.plan, bitcode.read_argument_ranges, data, wanted)

    name = key(member.compiled.key, "argument ranges", repr(sorted(wanted.items())))
    source = member.job.unit.source
    with run.setbacks.survived(f"read the loops' lengths in `{source.name}`", Span.point(source)):
        return run.tools.cache.remember(name, read)
    return {}
