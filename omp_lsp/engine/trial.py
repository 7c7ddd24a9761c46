"""Tries a remedy's edits on an overlay, and says what they did."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from omp_lsp.analysis.prover import PROVABLE, Answer, Claim, canonical, worst
from omp_lsp.engine import pipeline
from omp_lsp.engine.analysis import Analysis
from omp_lsp.engine.run import Run
from omp_lsp.ir import names
from omp_lsp.ir.summary import Linkage
from omp_lsp.model import NO_EXTERNAL_CALLER, NOESCAPE, Control, Edit, Finding, Proof
from omp_lsp.rules import audit
from omp_lsp.rules.remedies import PROMISES, Promise, Remedy, Target
from omp_lsp.rules.sources import Sources
from omp_lsp.source.lexical import is_system_header
from omp_lsp.source.rewrite import apply_edits

_MOST_DRAFTS = 6
Mark = tuple[Path, str, str, str, int]
"""A unit, a symbol with its demangled name, and the assumption or parameter that it carries."""


@dataclass(frozen=True, slots=True)
class Trial:
    edits: tuple[Edit, ...]
    after: Analysis


@dataclass(frozen=True, slots=True)
class Standing:
    """How far a remedy can be trusted."""

    allowed: bool
    doubts: tuple[str, ...] = ()
    """What the user would be promising. None for a safe remedy."""


def standing(analysis: Analysis, sources: Sources, remedy: Remedy) -> Standing:
    doubts = [remedy.doubt(sources)]
    for promise in remedy.promises:
        answer = worst(_answers(analysis, sources, promise), Answer(Proof.UNKNOWN, ""))
        if answer.proof is Proof.REFUTED or answer.hazardous:
            return Standing(allowed=False)
        # A file that did not compile may hold a definition or a caller that says otherwise.
        unseen = analysis.report.failed or _is_defined_unseen(analysis, sources, promise)
        if answer.proof is Proof.UNKNOWN or unseen:
            doubts.append(PROMISES[promise.assumption])
    return Standing(True, tuple(dict.fromkeys(filter(None, doubts))))


def _is_defined_unseen(analysis: Analysis, sources: Sources, promise: Promise) -> bool:
    """Whether a program that was not analyzed has a definition of its own."""
    unseen = (unit for unit in sources.units if unit.path not in analysis.files)
    return any(
        each.is_definition and each.path not in analysis.files and not each.is_static
        for unit in unseen
        for each in sources.declarations(promise.target.name, unit)
    )


def _answers(analysis: Analysis, sources: Sources, promise: Promise) -> Iterator[Answer]:
    """A declaration speaks for every program that uses the function, so each has a say."""
    target = promise.target
    for each in analysis.examined:
        scope = each.examination.scope
        for index, module in enumerate(scope.world.modules):
            own = scope.sources.units[index].path == target.unit
            for function in module.functions.values() if _is_instance(target.name) else ():
                visible = own or function.linkage is not Linkage.LOCAL
                sibling = function.symbol != target.symbol and _is_sibling(
                    function.name, target.name
                )
                if visible and sibling and _share_a_declaration(sources, target, function.name):
                    yield scope.prove(
                        Claim(promise.assumption, function.symbol, index, promise.parameter)
                    )
            shared = target.symbol in module.needed or target.symbol in module.defined
            if target.symbol in module.functions and (own or shared):
                yield scope.prove(
                    Claim(promise.assumption, target.symbol, index, promise.parameter)
                )


def _is_instance(name: str) -> bool:
    return names.plain(name) != names.untemplated(name)


def _is_sibling(name: str, other: str) -> bool:
    """Whether two functions may be instantiations of one template."""
    same_name = names.untemplated(name) == names.untemplated(other)
    return same_name and _is_instance(name) and _is_instance(other)


def _share_a_declaration(sources: Sources, target: Target, name: str) -> bool:
    """Overloads of a template, and specializations declared apart, get no promise of each other."""
    unit = next(each for each in sources.units if each.path == target.unit)
    own, other = (sources.declarations(each, unit)[:1] for each in (target.name, name))
    return own == other or not (own and other)


def analyze_with(run: Run, analysis: Analysis, edits: Iterable[Edit]) -> Analysis | None:
    """None when the edits overlap."""
    by_file: dict[Path, list[Edit]] = {}
    for edit in edits:
        by_file.setdefault(edit.span.path, []).append(edit)
    try:
        texts = {path: apply_edits(analysis.text(path), own) for path, own in by_file.items()}
    except ValueError:
        return None
    snapshot = replace(analysis.snapshot, buffers={**analysis.snapshot.buffers, **texts})
    quiet = Control(run.control.cancel, background=run.control.background)
    return pipeline.analyze(Run(run.shared, snapshot, quiet))


def attempt(
    run: Run, analysis: Analysis, sources: Sources, finding: Finding, remedy: Remedy
) -> Trial | None:
    """The first draft that compiles, lands on the right symbols alone, and ends the finding."""
    drafts = dict.fromkeys(tuple(dict.fromkeys(draft)) for draft in remedy.drafts(sources) if draft)
    allowed = [edits for edits in drafts if not _touches_system_header(sources, edits)]
    for edits in allowed[:_MOST_DRAFTS]:
        after = analyze_with(run, analysis, edits)
        if after and is_sound(analysis, after, [remedy]) and _is_gone(analysis, after, finding):
            return Trial(edits, after)
    return None


def _touches_system_header(sources: Sources, edits: Iterable[Edit]) -> bool:
    """Those in system folders never get this far. These say so themselves."""
    return any(is_system_header(sources.text(edit.span.path).data) for edit in edits)


def is_sound(before: Analysis, after: Analysis, remedies: Sequence[Remedy]) -> bool:
    was, now = _failed_units(before), _failed_units(after)
    if not now <= was or len(after.failures) > len(before.failures):
        return False
    if now == was and _count(after, "false-assumption") > _count(before, "false-assumption"):
        return False
    promises = [promise for remedy in remedies for promise in remedy.promises]
    marks = _marks(after)
    gained = {mark for mark in marks - _marks(before) if mark[0] not in was}
    landed = all(any(_is_for(mark, p, exact=True) for mark in marks) for p in promises)
    return landed and all(any(_is_for(mark, p) for p in promises) for mark in gained)


def _failed_units(analysis: Analysis) -> set[Path]:
    return {f.unit.source for image in analysis.images for f in image.failures if f.unit}


def _count(analysis: Analysis, code: str) -> int:
    return sum(1 for each, _ in analysis.diagnoses if each == code)


def identity(finding: Finding) -> tuple[object, ...]:
    """What an edit elsewhere in the file leaves the same."""
    return finding.code, finding.span.path, finding.function, finding.subject


def _is_gone(before: Analysis, after: Analysis, finding: Finding) -> bool:
    def count(analysis: Analysis) -> int:
        return Counter(identity(d.finding) for d in analysis.diagnoses.values())[identity(finding)]

    # A file that stops compiling for another reason takes its findings with it, unfixed.
    respelled = finding.code == "ignored-assumption" and _failed_units(before)
    return count(after) < count(before) and (not respelled or _compiles_further(before, after))


def _compiles_further(before: Analysis, after: Analysis) -> bool:
    def errors(analysis: Analysis) -> int:
        failures = (failure for image in analysis.images for failure in image.failures)
        return sum(len(getattr(failure.error, "error_places", ())) for failure in failures)

    return errors(after) <= errors(before)


def _marks(analysis: Analysis) -> set[Mark]:
    marks: set[Mark] = set()
    for member in (member for image in analysis.images for member in image.members):
        module, unit = member.compiled.module, member.job.unit.source
        for symbol, strings in audit.carried(module).items():
            name = module.functions[symbol].name
            marks.update(
                (unit, symbol, name, s, 0) for s in map(canonical, strings) if s in PROVABLE
            )
        for function in module.functions.values():
            for index in audit.unescaping(function):
                marks.add((unit, function.symbol, function.name, NOESCAPE, index))
    return marks


def _is_for(mark: Mark, promise: Promise, exact: bool = False) -> bool:
    unit, symbol, name, assumption, parameter = mark
    target = promise.target
    if (assumption, parameter) != (promise.assumption, promise.parameter):
        return False
    if exact:
        return symbol == target.symbol and unit == target.unit
    inner = names.untemplated(name).startswith(f"{names.untemplated(target.name)}::")
    variant = name == target.name or (inner and assumption != NO_EXTERNAL_CALLER)
    return symbol == target.symbol or variant or _is_sibling(name, target.name)
