"""The remedies that share a loop out: a longer directive, or the `omp` that a pragma lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from omp_lsp.analysis.parallelism.independence import Independence
from omp_lsp.analysis.parallelism.overlap import Dependence
from omp_lsp.analysis.parallelism.variables import PRIVATE, REDUCTION
from omp_lsp.analysis.parallelism.waste import Waste
from omp_lsp.analysis.world import Node
from omp_lsp.facts.loops import PlacedLoop, WastefulKernel
from omp_lsp.facts.sources import Sources
from omp_lsp.ir import names
from omp_lsp.ir.graph import closure
from omp_lsp.model import Kernel, Span
from omp_lsp.rules.remedies.remedy import Draft, Remedy
from omp_lsp.source.directives.clauses import directive_on_line
from omp_lsp.source.directives.nests import DirectiveNest, nest_from
from omp_lsp.source.directives.sharing import DataClause, share_loop
from omp_lsp.source.editing import configurations
from omp_lsp.source.editing.rewrite import as_edits
from omp_lsp.source.lexing.lexer import Range

_WHOLE_GPU = ("target", "teams", "distribute", "parallel", "for")
SIDE_BY_SIDE = "the loop's iterations may run side by side"


@dataclass(frozen=True)
class ShareLoop(Remedy):
    rewrites_kernel: ClassVar[bool] = True
    title: str
    edits: Draft
    directive: Span
    promise: str
    """Empty if the iterations are proven to be independent."""

    @property
    def kind(self) -> tuple[str, ...]:
        """Instantiations that need different edits, or different promises, get no fix."""
        return type(self).__name__, self.title, self.promise

    @property
    def identity(self) -> object:
        return self.kind, self.directive

    @property
    def action(self) -> str:
        return self.title

    def drafts(self, sources: Sources) -> Iterator[Draft]:
        yield self.edits

    def doubt(self, sources: Sources) -> str:
        return self.promise

    def succeeded(self, kernels: Sequence[tuple[Kernel, Kernel]]) -> bool:
        def sharings(kernel: Kernel) -> list[str]:
            return [loop.sharing for loop in kernel.shape.loops] if kernel.shape else []

        return any(
            sharings(new) != sharings(old) for old, new in kernels if old.span == self.directive
        )


def sharing_remedies(
    sources: Sources, kernel: WastefulKernel, placed: PlacedLoop
) -> Iterator[Remedy]:
    """At most one, and none unless the loop is all that its directives hold."""
    waste, loop, found = placed.wasteful
    directive, region = kernel.analyzed.kernel.span, loop.inside.region
    if found.dependence > Dependence.UNKNOWN or loop.is_in_callee:
        return
    start, constructs = directive, _WHOLE_GPU[: 3 if loop.regions else None]
    if waste is Waste.EVERY_THREAD and region and loop.parent:
        start, constructs = sources.directive(region.call.frames[0]), _WHOLE_GPU[3:]
    text = sources.text(start.path)
    first = directive_on_line(text, start.line)
    nest = first and nest_from(text.data, first)
    if not nest or placed.span.path != start.path:
        return
    at_loop = text.offsets(placed.span)[0] in (nest.loop[0], nest.directives[-1].start)
    clauses = _clauses(found, nest)
    if (
        at_loop
        and clauses is not None
        and (done := share_loop(text.data, nest, constructs, clauses))
    ):
        edits = as_edits(text, start.path, done.changes)
        promise = _promise(found, waste) or _beyond_this_build(
            sources, kernel.analyzed.source, start.path, nest
        )
        yield ShareLoop(f"Share the loop with `{done.directive}`", edits, directive, promise)


def _clauses(found: Independence, nest: DirectiveNest) -> list[DataClause] | None:
    """None if something needs a clause that cannot be written."""
    # Under one directive, each local is declared in the loop or is in a clause already.
    is_whole_kernel = len(nest.directives) == 1 and nest.directives[0].has("target")
    clauses = []
    for each in (each for each in found.assigned if not each.is_declared):
        if each.name and each.clause:
            clauses.append(DataClause(each.clause, each.name, each.operator))
        elif not (each.clause == PRIVATE and is_whole_kernel):
            return None
    return clauses


def _promise(found: Independence, waste: Waste) -> str:
    if found.dependence is not Dependence.NONE:
        return f"{SIDE_BY_SIDE}, although {found.doubt}"
    if waste.repeats and not found.idempotent:
        return "each iteration is meant to run once, which changes the result"
    return ""


def _beyond_this_build(sources: Sources, kernel: Node, path: Path, nest: DirectiveNest) -> str:
    """What the proof, which is of one build's device code, does not cover."""
    if path != sources.units[kernel.module].path:
        return f"{SIDE_BY_SIDE} in each file that includes `{path.name}`"
    if nest.in_braces and any(each.named("firstprivate") for each in nest.directives):
        return "the loop writes no `firstprivate` variable"
    nodes = closure([kernel], lambda node: node.successors)
    bodies: dict[Path, set[Range]] = {path: {(nest.directives[0].start, nest.loop[1])}}
    for span in (
        sources.definition(n.function) for n in nodes if not names.is_generated(n.function.symbol)
    ):
        if span:
            text = sources.text(span.path)
            body = configurations.statement_at(text.data, text.offset(span.line, 1))
            bodies.setdefault(span.path, set()).add(body)
    paths = {each for node in nodes for each in sources.units[node.module].files}
    files = {each: sources.text(each).data for each in paths}
    subject = configurations.Subject(bodies, frozenset(), frozenset())
    differs = any(b"variant" in data or b"device_type" in data for data in files.values())
    if differs or configurations.deciding_macros(files, subject):
        return f"{SIDE_BY_SIDE} on the host too, and under every `#if`"
    return ""


def added_omp(
    sources: Sources, kernel: WastefulKernel, words: Span, found: Independence
) -> Iterator[Remedy]:
    """For `#pragma parallel for`. Its clauses were never checked, so it is always a promise."""
    text, written = sources.text(words.path), sources.words(words)
    (start, end), sums = text.offsets(words), [e for e in found.assigned if e.clause == REDUCTION]
    if found.dependence > Dependence.UNKNOWN or not all(each.name for each in sums):
        return
    lacking = "".join(
        f" reduction({e.operator} : {e.name})" for e in sums if "reduction" not in written
    )
    changes = [(start, start, b"omp "), *([(end, end, lacking.encode())] if lacking else [])]
    title = f"Add the `omp` that the pragma lacks{lacking and f', and `{lacking.strip()}`'}"
    promise = f"{SIDE_BY_SIDE}, with the clauses that it has"
    yield ShareLoop(
        title, as_edits(text, words.path, changes), kernel.analyzed.kernel.span, promise
    )
