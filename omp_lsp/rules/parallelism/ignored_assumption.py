"""ignored-assumption: a promise that does nothing as it is written."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import NamedTuple

from omp_lsp.analysis.prover import PROVABLE, Claim, canonical, worst
from omp_lsp.facts import assumptions, fact
from omp_lsp.facts.code import CODE, PROOF
from omp_lsp.facts.fact import Facts, gathered
from omp_lsp.facts.programs import REJECTED_FILES
from omp_lsp.facts.sources import SourceFile, Sources
from omp_lsp.ir import names
from omp_lsp.ir.summary import Function
from omp_lsp.model import NO_EXTERNAL_CALLER, NOESCAPE, Proof, Severity, Span, Spelling
from omp_lsp.rules.diagnosis import Diagnosis
from omp_lsp.rules.remedies.attributes import Remove, Respell
from omp_lsp.rules.remedies.remedy import Remedy, Target
from omp_lsp.rules.rule import Rule
from omp_lsp.source.annotations.assumptions import Written
from omp_lsp.source.annotations.blocks import clause_for
from omp_lsp.source.annotations.macros import expanding_to
from omp_lsp.source.lexing.lexer import IDENTIFIER

_KNOWN = (
    *(name for name in PROVABLE if name != NOESCAPE),
    "omp_no_openmp_routines",
    "omp_no_openmp_constructs",
    "ompx_no_call_asm",
    "ompx_aligned_barrier",
)
_MOST_MISTAKES = 2


def _stem(name: str) -> str:
    return re.sub(r"^(?:ompx?_|ext_)+", "", re.sub(r"[-\s]+", "_", name.strip().lower()))


def _distance(first: str, second: str) -> int:
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        diagonal, row[0] = row[0], i
        for j, b in enumerate(second, 1):
            diagonal, row[j] = row[j], min(row[j] + 1, row[j - 1] + 1, diagonal + (a != b))
    return row[-1]


def meaning(name: str) -> str | None:
    """The assumption that a string was meant to be; None for another tool's."""
    if canonical(name) in _KNOWN:
        return canonical(name)
    if len(name) > 2 * len(NO_EXTERNAL_CALLER) or _stem(name) == "no_openacc":
        return None
    distances = {k: min(_distance(_stem(name), _stem(k)), _distance(name, k)) for k in _KNOWN}
    nearest = min(distances, key=distances.__getitem__)
    return nearest if distances[nearest] <= _MOST_MISTAKES else None


class _Ignored(NamedTuple):
    module: int
    written: Written
    meant: str
    functions: list[Function]
    """Those that lack the assumption because of it."""
    unread: bool
    """The spelling is at fault, and not the name."""

    @property
    def claims(self) -> list[Claim]:
        provable = self.functions if self.meant in PROVABLE else []
        return [Claim(self.meant, function.symbol, self.module) for function in provable]


def check(facts: Facts) -> Iterator[Diagnosis]:
    for diagnoses in facts[_IN_COMPILED_FILES]:
        yield from diagnoses
    for each in facts[REJECTED_FILES]:
        yield from _rejected(each.sources, each.file, each.errors)


def _ignored(facts: Facts) -> Iterator[_Ignored]:
    code = facts[CODE]
    for index, unit in enumerate(code.sources.units):
        texts = [w for w in assumptions.written_in(code.sources, unit) if w.name != NOESCAPE]
        module = code.world.modules[index]
        strings = assumptions.carried(module) if texts else {}
        editable = {each.macro.name for each in texts if each.macro}
        for written in texts:
            meant = meaning(written.name)
            unread = written.is_dropped or written.spelling not in unit.honoured
            if meant is None or (meant == canonical(written.name) and not unread):
                continue
            if unread and not _was_compiled(code.sources, written, unit, editable):
                continue
            if not unread and written.macro and written.macro.assumption:
                continue  # The name is in the macro's definition, and so is the finding.
            lacking = [
                function
                for symbol, function in module.functions.items()
                if meant not in map(canonical, strings.get(symbol, ()))
                and (unread or written.name in strings.get(symbol, ()))
            ]
            functions = [each for each in lacking if assumptions.covering(written, each)]
            far = written.in_macro or assumptions.reaches_other_files(code.sources, written)
            if far and not unread:
                functions = lacking
            if functions or (far and unread):
                yield _Ignored(index, written, meant, functions, unread)


def _was_compiled(
    sources: Sources, written: Written, unit: SourceFile, editable: set[bytes]
) -> bool:
    """A spelling under `#if`, or in a macro, may be meant for another compiler or language."""
    if written.in_macro and not written.is_dropped:
        # Where its uses can be edited, the findings stand on them.
        return _is_used_at(sources, written, unit, unit.ignored_attributes, editable)
    return written.is_dropped or not written.guarded or _is_at(written, unit.ignored_attributes)


def _is_at(written: Written, places: Iterable[Span]) -> bool:
    span = written.span
    return any(
        each.path == span.path and span.line <= each.line <= span.end_line for each in places
    )


def _is_used_at(
    sources: Sources,
    written: Written,
    unit: SourceFile,
    places: Iterable[Span],
    left_out: Set[bytes] = frozenset(),
) -> bool:
    """Whether one of these lines expands the macro that holds an assumption."""
    files = [sources.text(path).data for path in unit.files]
    users = expanding_to(files, sources.text(written.span.path).data, written.site.whole[0])
    lines = (sources.text(each.path).line(each.line) for each in places)
    return any((users - left_out).intersection(re.findall(IDENTIFIER, line)) for line in lines)


def _diagnose(facts: Facts, ignored: _Ignored) -> Diagnosis:
    index, written, meant, functions, unread = ignored
    unit, claims = facts[CODE].sources.units[index], ignored.claims
    if written.is_dropped:
        fault = f"`{written.written}` is not a clause that clang reads"
    elif unread:
        language = "in C" if unit.language == "c" else "with this compiler"
        fault = f"`[[omp::assume]]` is ignored {language}"
    elif written.name == "omp_spmd_amenable":
        fault = f"`{written.written}` is an old name that no compiler reads"
    else:
        fault = f"`{written.written}` is not a name that LLVM reads"
    subject = "this macro" if written.in_macro else "this block"
    subject = f"`{names.untemplated(functions[0].name)}`" if functions else subject
    refuted = [answer for each in claims if (answer := facts[_PROOFS][each]).rules_out]
    remedy: Remedy
    if refuted:
        answer = worst(refuted, refuted[0])
        would = "would" if answer.proof is Proof.REFUTED else "might"
        advice = f"remove it, since `{meant}` {would} not hold: it {answer.reason}"
        covered = subject if len(functions) == 1 else "all that it covers"
        remedy = Remove(((written, None),), covered)
    else:
        as_pragma = unread or written.spelling is Spelling.PRAGMA
        spelled = f"#pragma omp begin assumes {clause_for(meant)}" if as_pragma else meant
        advice = f"write `{spelled}`"
        targets = tuple(Target(f.symbol, f.name, unit.path) for f in functions if claims)
        remedy = Respell(((written, meant),), unit.path, targets, revives=True)
    place = assumptions.covering(written, functions[0]) if functions else None
    finding = RULE.finding(
        f"{fault}, so the assumption on {subject} does nothing; {advice}",
        assumptions.span_of(written, place),
        subject=written.name,
        function=subject.strip("`"),
    )
    return Diagnosis(finding, (remedy,))


def _rejected(sources: Sources, unit: SourceFile, errors: Sequence[Span]) -> Iterator[Diagnosis]:
    """For a unit that failed to compile: the assumptions whose spelling is to blame."""

    def is_blamed(written: Written) -> bool:
        if written.in_macro:
            return _is_used_at(sources, written, unit, errors)
        return _is_at(written, errors)

    def is_refused(written: Written) -> bool:
        # `[[clang::assume]]` went with the GNU spelling.
        old = "clang" in sources.words(written.span).partition('"')[0]
        return (Spelling.GNU if old else written.spelling) not in unit.honoured

    every = [
        w for w in assumptions.written_in(sources, unit) if w.name != NOESCAPE and not w.site.block
    ]
    faulty = {written.spelling for written in every if is_blamed(written) and is_refused(written)}
    # Where the attribute cannot stand in for the old spelling, each use of a macro must go.
    by_use = Spelling.STANDARD not in unit.honoured
    used = {each.macro.name for each in every if each.macro}

    def is_to_change(written: Written) -> bool:
        if written.in_macro:
            return _is_used_at(sources, written, unit, errors, used if by_use else frozenset())
        if written.macro and written.macro.assumption and not by_use:
            return False
        # Clang stops after twenty errors, and the rest would fail next.
        return is_blamed(written) or not written.guarded

    wrong = [w for w in every if w.spelling in faulty and is_refused(w) and is_to_change(w)]
    # The name stays as it is: the user made that promise already, and a new one needs a proof.
    remedy = Respell(tuple((written, written.name) for written in wrong), unit.path)
    for written in wrong:
        form = "`__attribute__((assume(...)))` with a string"
        form = form if written.spelling is Spelling.GNU else "this spelling of the assumption"
        instead = "" if by_use else ", or `[[omp::assume]]`"
        finding = RULE.finding(
            f"this compiler rejects {form}, so the file does not compile; "
            f"write `#pragma omp begin assumes`{instead}",
            written.span,
            subject=written.name,
            function=written.declarations[0].name if written.declarations else "",
        )
        yield Diagnosis(finding, (remedy,))


_IGNORED = gathered(_ignored, CODE)
_PROOFS = PROOF.about(lambda facts: (c for each in facts[_IGNORED] for c in each.claims), _IGNORED)
_IN_COMPILED_FILES = fact.each(
    gathered(lambda f: (_diagnose(f, each) for each in f[_IGNORED]), CODE, _IGNORED, _PROOFS)
)
RULE = Rule(
    "ignored-assumption",
    Severity.WARNING,
    needs=(_IN_COMPILED_FILES, REJECTED_FILES),
    check=check,
    fix_order=30,
)
