"""The causes of a generic kernel, each at its token, held against what LLVM said."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from omp_lsp.analysis import runtime
from omp_lsp.analysis.effects import Reason
from omp_lsp.analysis.fixpoint import Cause
from omp_lsp.analysis.prover import Answer, Claim
from omp_lsp.analysis.runtime import Role
from omp_lsp.analysis.world import Step
from omp_lsp.ir import names
from omp_lsp.ir.places import Line, line_of
from omp_lsp.ir.summary import Function
from omp_lsp.model import Finding, Mode, Proof, Severity, Span
from omp_lsp.rules import chains
from omp_lsp.rules.faults import Missing
from omp_lsp.rules.remedies import Assume, Target
from omp_lsp.rules.scope import Examined, Scope
from omp_lsp.source.lexing.tokens import use_span

_SILENT = (Reason.TASK, Reason.WORKSHARING, Reason.RUNTIME)
"""LLVM makes no remark on these."""
_SPOKEN = {"__llvm_omp_vprintf": "printf", "vprintf": "printf", "__assert_fail": "assert"}
_CONSTRUCTS = {
    "__kmpc_alloc": "an `allocate` directive",
    "__kmpc_aligned_alloc": "an `allocate` directive",
    "__kmpc_free": "an `allocate` directive",
    "__kmpc_cancel_barrier": "a cancellable barrier",
    "__kmpc_copyprivate": "`copyprivate`",
    "__kmpc_critical": "`critical`",
    "__kmpc_critical_with_hint": "`critical`",
    "__kmpc_masked": "`masked`",
    "__kmpc_push_num_threads": "`num_threads`",
}


class Offer(NamedTuple):
    """Whether an assumption can go on a callee."""

    remedy: Assume | None
    answer: Answer
    obstacle: str = ""
    """Why not, when the assumption may well be true."""


@dataclass(frozen=True, slots=True)
class Placed:
    scope: Scope
    examined: Examined
    cause: Cause
    trail: chains.Trail
    span: Span
    callee: Function | None
    module: int
    """Where the call is, as an index in the scope."""

    @property
    def symbol(self) -> str:
        return (self.cause.call.callee or "") if self.cause.call else ""

    @property
    def role(self) -> Role:
        return runtime.role_of(self.symbol)

    @property
    def missing(self) -> Missing | None:
        """Why the device lacks the callee, where it is known to."""
        return self.scope.faults.lacking.get(self.symbol)

    @property
    def name(self) -> str:
        return _spoken(self.symbol, self.callee)

    @property
    def subject(self) -> str:
        """The cause as the subject of a sentence."""
        if self.cause.reason is Reason.RUNTIME and self.symbol in _CONSTRUCTS:
            what = _CONSTRUCTS[self.symbol]
        else:
            what = {
                Reason.INDIRECT: "a call through a pointer",
                Reason.VIRTUAL: "a virtual call",
                Reason.ASSEMBLY: "inline assembly",
                Reason.TASK: "a task",
                Reason.WORKSHARING: "a loop schedule that is not plain `static`",
            }.get(self.cause.reason, f"`{self.name}`" if self.symbol else "this write")
        if not self.trail.through:
            return what
        return f"`{self.trail.through}` leads to {what.replace('this', 'a')}, which"

    def finding(self, code: str, severity: Severity, message: str) -> Finding:
        kernel = self.examined.kernel
        return Finding(
            code,
            severity,
            message,
            self.span,
            chains.from_kernel(kernel, self.trail.calls),
            subject=self.name or self.cause.reason.name.lower().replace("_", "-"),
            function=chains.holder(self.trail.frame, kernel),
            predicted=self.examined.predicted,
        )

    def offer(self, assumption: str) -> Offer:
        answer = self.scope.prove(Claim(assumption, self.symbol, self.module))
        if not self.callee or self.role is not Role.OTHER or names.is_library(self.symbol):
            return Offer(None, answer)
        if answer.proof is Proof.REFUTED or answer.hazardous or self.missing:
            return Offer(None, answer)
        unit = self.scope.sources.units[self.module]
        found = self.scope.sources.declarations(self.callee.name, unit)
        if not found:
            return Offer(None, answer, "its declaration is in a system header or made by a macro")
        if found[0].from_macro:
            return Offer(None, answer, "its name comes out of a macro, so no edit is offered")
        return Offer(Assume(Target(self.symbol, self.callee.name, unit.path), assumption), answer)


def _spoken(symbol: str, callee: Function | None) -> str:
    return _SPOKEN.get(symbol) or names.untemplated(callee.name if callee else symbol)


def is_generic(examined: Examined) -> bool:
    """Whether the kernel stays generic although LLVM tried to convert it."""
    return examined.kernel.mode is Mode.GENERIC and not examined.disabled_by


def placed_causes(scope: Scope, examined: Examined, code: str) -> list[Placed]:
    """`code` is OMP121 for all of them, and OMP133 for those that may hide a region."""
    causes = examined.solution.causes(examined.node)
    causes = [cause for cause in causes if cause.hides_regions or code == "OMP121"]
    # LLVM knows more of dead code than we do, so a cause that it passed over is none.
    lines = {line_of(remark) for remark in examined.remarks if remark.code == code}
    confirmed = [cause for cause in causes if _is_borne_out(cause, lines)]
    behind = (
        hidden
        for cause in causes
        if cause.reason in (Reason.INDIRECT, Reason.VIRTUAL) and cause not in confirmed
        for hidden in _behind_pointer(examined, cause, lines)
        if hidden.hides_regions or code == "OMP121"
    )
    causes = [*confirmed, *behind] or causes
    found: dict[object, Placed] = {}
    for placed in (each for cause in causes for each in _place(scope, examined, cause)):
        # A macro or a default argument puts several of the user's functions at one token.
        named = placed.role is Role.OTHER and not placed.trail.through
        one_call = (placed.span, placed.name if named else "")
        one_write_a_line = (placed.span.path, placed.span.line)
        found.setdefault(one_call if placed.cause.call else one_write_a_line, placed)
    return list(found.values())


def _behind_pointer(examined: Examined, cause: Cause, lines: set[Line]) -> Iterator[Cause]:
    """The link can find a pointer's target in another file, and then blames what is in there."""
    solution = examined.solution
    for target in solution.world.stored if cause.call and lines else ():
        paths = solution.sequential(target)
        for node in paths.nodes:
            for call, reason, hides in solution.effects(node).blockers:
                if cause.call and call.frames and line_of(call.frames[0]) in lines:
                    chain = (*cause.chain, Step(cause.node, cause.call), *paths.chain(node))
                    yield Cause(reason, chain, node, call.frames, call, hides)


def _is_borne_out(cause: Cause, lines: set[Line]) -> bool:
    callee = (cause.call.callee or "") if cause.call else ""
    # The remark on a function of the runtime's stands inside it, with no place.
    if cause.reason in _SILENT or names.is_library(callee):
        return True
    return not cause.frames or line_of(cause.frames[0]) in lines or not cause.frames[0].line


def _place(scope: Scope, examined: Examined, cause: Cause) -> Iterator[Placed]:
    if not (cause.frames and cause.frames[0].line) and cause.call:
        # The optimizer merged several calls into one with no line. The source has them all.
        twins = [
            Cause(reason, paths.chain(node), node, call.frames, call, cause.hides_regions)
            for paths in [scope.whole.sequential(examined.source)]
            for node in paths.nodes
            for call, reason, _ in scope.whole.effects(node).blockers
            if call.callee == cause.call.callee
        ]
        for twin in twins:
            yield from _at_token(scope, examined, twin, in_source=True)
        if twins:
            return
    yield from _at_token(scope, examined, cause, in_source=False)


def _at_token(scope: Scope, examined: Examined, cause: Cause, in_source: bool) -> Iterator[Placed]:
    trail = chains.follow(scope.sources, cause.chain, cause.frames)
    if trail is None:
        return
    world = scope.world if in_source else examined.solution.world
    module = cause.node.module if in_source else examined.modules[cause.node.module]
    callee = world.declaration(Step(cause.node, cause.call)) if cause.call else None
    symbol = (cause.call.callee or "") if cause.call else ""
    if symbol.startswith("__kmpc_") and not trail.through:
        span = scope.sources.directive(trail.frame)
    else:
        span = scope.sources.call(trail.frame, trail.through or _spoken(symbol, callee))
    if trail.through and runtime.role_of(symbol) is Role.MATH and span == examined.kernel.span:
        # Math functions are variants, and clang gives a call to one the variant's own place.
        span = use_span(scope.sources.text(span.path), span.path, span.line, trail.through) or span
    yield Placed(scope, examined, cause, trail, span, callee, module)


def is_in_broken_file(placed: Placed) -> bool:
    """Whether the callee only seems undefined because its file did not compile."""
    undefined = placed.cause.reason is Reason.UNDEFINED and placed.examined.lto
    return undefined and names.unqualified(placed.name) in placed.scope.broken


def relayed(examined: Examined, code: str) -> str:
    """LLVM's own words, for when we found no cause."""
    nodes = examined.solution.sequential(examined.node).nodes
    reached = {names.original(node.function.symbol) for node in nodes}
    said = [r for r in examined.remarks if r.code == code and names.original(r.function) in reached]
    # What is left is the runtime's own code, or another kernel's.
    said = said or [r for r in examined.remarks if r.code == code and not r.line]
    if not said:
        return "LLVM names none either"
    remark = max(said, key=lambda remark: ("called function" in remark.text, remark.line > 0))
    where = f" at {os.path.basename(remark.file)}:{remark.line}" if remark.line else ""
    return f'LLVM says{where}: "{remark.text}"'
