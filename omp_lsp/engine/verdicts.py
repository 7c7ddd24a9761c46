"""Each kernel's verdict: LLVM's where it has given one, and ours where it has not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from omp_lsp.analysis.fixpoint import Solution, Verdict
from omp_lsp.analysis.world import Node, World
from omp_lsp.engine.component import Component
from omp_lsp.engine.links import Outcome
from omp_lsp.engine.records import Fates, Records, fates
from omp_lsp.ir import names
from omp_lsp.ir.summary import Entry, Frame, Remark
from omp_lsp.model import Certainty, Kernel, Mode, Span, StateMachine
from omp_lsp.rules.scope import Examined
from omp_lsp.rules.sources import Sources
from omp_lsp.source.lexing.tokens import directive_span

_MACHINES = {
    "OMP130": StateMachine.NONE,
    "OMP131": StateMachine.CUSTOM,
    "OMP132": StateMachine.FALLBACK,
}


@dataclass(frozen=True, slots=True)
class _View:
    """One run of `openmp-opt`: what it saw, and what it said if it has run."""

    world: World
    modules: Sequence[int]
    lto: bool
    outcome: Outcome | None
    otherwise: Certainty
    """What a verdict of ours is."""
    early: Fates
    final: Fates | None


def examine_kernels(
    component: Component, sources: Sources, program: str, link: Outcome | Certainty
) -> Iterator[Examined]:
    """`link` is the link's outcome, or else says why there is none."""
    records = Records(component.world, component.file_world, sources)
    for view in _views(component, link):
        entries = view.outcome.entries if view.outcome else {}
        solution = Solution(view.world, settled={s: entry.mode for s, entry in entries.items()})
        remarks = view.outcome.remarks if view.outcome else ()
        # Later passes can turn a fallback into a direct call, so the IR does not show the kind.
        machines = {
            remark.function.removesuffix("_debug__"): _MACHINES[remark.code]
            for remark in remarks
            if remark.code in _MACHINES
        }
        for node in view.world.kernels:
            index = view.modules[node.module]
            source = component.world.find(node.function.symbol, index)
            if source is None or node.function.entry is None:
                continue
            plan = component.members[index].job.plan
            verdict, certainty = _verdict(node, entries, machines, solution, plan.disabled_by, view)
            kernel = Kernel(
                directive(sources, source),
                names.plain(source.function.name),
                node.function.symbol,
                plan.arch,
                program,
                *verdict,
                certainty,
                signature=source.function.name,
            )
            examined = Examined(
                kernel, source, node, solution, view.modules, remarks, view.lto, plan.disabled_by
            )
            if final := entries.get(node.function.symbol):
                examined = replace(examined, may_ask_mode=final.may_ask_mode)
            yield records.complete(examined, view.early, view.final)


def directive(sources: Sources, kernel: Node) -> Span:
    function = kernel.function
    unit = sources.units[kernel.module].path
    place = function.place or Frame(str(unit), 1, 0, "", 0)
    path, line = sources.locate(place.file, place.line)
    if parent := names.kernel_parent(function.symbol):
        # The symbol's line follows a `#line` only if the file that it names exists.
        lines = (sources.locate(place.file, parent[1])[1], parent[1])
        line = min(lines, key=lambda each: abs(each - line))
    return directive_span(sources.text(path), path, line)


def _verdict(
    node: Node,
    entries: Mapping[str, Entry],
    machines: Mapping[str, StateMachine],
    solution: Solution,
    disabled_by: str | None,
    view: _View,
) -> tuple[Verdict, Certainty]:
    final = entries.get(node.function.symbol)
    entry = final or node.function.entry
    if entry and entry.mode is not Mode.GENERIC:
        return Verdict(entry.mode), Certainty.COMPILED
    if final and view.otherwise is Certainty.COMPILED:
        unchanged = StateMachine.RUNTIME if final.runtime_machine else StateMachine.NONE
        return Verdict(Mode.GENERIC, machines.get(node.function.symbol, unchanged)), view.otherwise
    if disabled_by and "spmdization" not in disabled_by:
        return Verdict(Mode.GENERIC, StateMachine.RUNTIME), Certainty.COMPILED
    ours = Certainty.PREDICTED if view.otherwise is Certainty.COMPILED else view.otherwise
    return solution.verdict(node), ours


def _views(component: Component, link: Outcome | Certainty) -> Iterator[_View]:
    members = component.members
    optimized = {n: each for n in component.undecided if (each := members[n].optimized)}
    said: dict[bool, list[Remark]] = {True: [], False: []}
    for index, each in optimized.items():
        said[members[index].job.plan.lto] += each.remarks
    apart = fates(said[False])
    if component.in_link:
        started = component.in_link[0] in optimized
        outcome = link if isinstance(link, Outcome) else None
        settled: Fates | None = None if component.needs_link else {}
        yield _View(
            component.link_world if started else component.unoptimized_link_world,
            component.in_link,
            True,
            outcome,
            Certainty.COMPILED if isinstance(link, Outcome) else link,
            fates(said[True]),
            fates(outcome.remarks) if outcome else settled,
        )
    for index, member in enumerate(members):
        if member.job.plan.lto or not member.compiled.module.kernels:
            continue
        own, whole = optimized.get(index), member.job.plan.runtime is not None
        outcome = Outcome(own.entries, own.remarks) if own else None
        if outcome and not whole:
            # With no runtime a conversion still stands, but a failure to convert does not.
            converted = {s: e for s, e in outcome.entries.items() if e.mode is not Mode.GENERIC}
            outcome = Outcome(converted, ())
        certainty = Certainty.COMPILED if whole else Certainty.PREDICTED
        yield _View(component.file_world(index), [index], False, outcome, certainty, {}, apart)
