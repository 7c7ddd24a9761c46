"""Pairs each assumption in the IR with the text that makes it."""

from collections.abc import Iterator
from dataclasses import dataclass

from omp_lsp.analysis.prover import PROVABLE, Claim, canonical
from omp_lsp.ir import names
from omp_lsp.ir.summary import Function, Module
from omp_lsp.model import NOESCAPE, AssumptionRecord, Span, Spelling
from omp_lsp.rules.scope import Scope
from omp_lsp.rules.sources import SourceFile, Sources
from omp_lsp.source.assumptions import Written, written_assumptions
from omp_lsp.source.declarations import Declaration, matching, signature_of


@dataclass(frozen=True, slots=True)
class Stated:
    claim: Claim
    function: Function
    span: Span
    written: Written | None
    """None when it comes out of a macro, or from a block in another file."""
    declaration: Declaration | None


def carried(module: Module) -> dict[str, frozenset[str]]:
    """The assumption strings of each of the user's functions, with those on calls to it."""
    found = {s: f.assumptions for s, f in module.functions.items() if f.assumptions}
    for caller in module.functions.values():
        for call in caller.calls:
            if call.callee and (own := call.assumptions - caller.assumptions):
                found[call.callee] = found.get(call.callee, frozenset()) | own
    return {s: strings for s, strings in found.items() if s in module.functions and _is_users(s)}


def unescaping(function: Function) -> list[int]:
    """The parameters that are `noescape`, which is all that a front end marks so."""
    if not function.no_capture or not _is_users(function.symbol):
        return []
    return [index for index in function.pointer_parameters if index in function.no_capture]


def _is_users(symbol: str) -> bool:
    return not names.is_library(symbol) and not names.is_generated(symbol)


def written_in(sources: Sources, unit: SourceFile) -> list[Written]:
    return [w for p in unit.files for w in written_assumptions(sources.text(p), p, unit.language)]


def covering(written: Written, function: Function) -> Declaration | None:
    word = names.unqualified(function.name)
    named = [each for each in written.declarations if each.name == word or not word.isidentifier()]
    return next(iter(matching(named, signature_of(function.name))), None) if named else None


def span_of(written: Written, declaration: Declaration | None) -> Span:
    in_block = written.spelling is Spelling.PRAGMA and declaration
    return declaration.name_span if in_block and declaration else written.span


def stated(scope: Scope) -> Iterator[Stated]:
    for index, (module, unit) in enumerate(
        zip(scope.world.modules, scope.sources.units, strict=True)
    ):
        claims = [
            Claim(name, symbol, index)
            for symbol, strings in carried(module).items()
            for name in sorted(set(map(canonical, strings)))
            if name in PROVABLE and name != NOESCAPE
        ]
        for function in module.functions.values():
            claims += (Claim(NOESCAPE, function.symbol, index, n) for n in unescaping(function))
        texts = written_in(scope.sources, unit) if claims else []
        for claim in claims:
            yield from _locate(scope.sources, unit, claim, module.functions[claim.symbol], texts)


def _locate(
    sources: Sources, unit: SourceFile, claim: Claim, function: Function, texts: list[Written]
) -> Iterator[Stated]:
    pairs = [
        (written, place)
        for written in texts
        if canonical(written.name) == claim.name and (place := covering(written, function))
    ]
    if claim.name == NOESCAPE:
        marked = sorted({written.parameter or 0 for written, _ in pairs})
        rank = unescaping(function).index(claim.parameter)
        pairs = [pair for pair in pairs if marked[rank : rank + 1] == [pair[0].parameter]]
    for written, place in pairs:
        yield Stated(claim, function, span_of(written, place), written, place)
    if not pairs:
        found = sources.declarations(function.name, unit)
        # A lambda has the assumptions of the block around it, and no declaration.
        if span := found[0].name_span if found else None:
            yield Stated(claim, function, span, None, None)


def records(scope: Scope) -> Iterator[AssumptionRecord]:
    for each in stated(scope):
        answer, name = scope.prove(each.claim), names.untemplated(each.function.name)
        spans = dict.fromkeys((each.span, *([each.written.span] if each.written else [])))
        for span in spans if each.written and len(each.written.declarations) == 1 else [each.span]:
            yield AssumptionRecord(each.claim.name, span, name, answer.proof, f"it {answer.reason}")
