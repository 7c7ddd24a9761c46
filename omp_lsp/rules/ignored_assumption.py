"""ignored-assumption: a promise that does nothing as it is written."""

import re
from collections.abc import Iterator, Sequence

from omp_lsp.analysis.prover import PROVABLE, Claim, canonical
from omp_lsp.ir import names
from omp_lsp.ir.summary import Function
from omp_lsp.model import (
    AMENABLE,
    NO_EXTERNAL_CALLER,
    NO_OPENMP,
    NO_PARALLELISM,
    NOESCAPE,
    Finding,
    Proof,
    Severity,
    Span,
    Spelling,
)
from omp_lsp.rules import audit
from omp_lsp.rules.remedies import Remedy, Remove, Respell, Target
from omp_lsp.rules.scope import Diagnosis, Rule, Scope
from omp_lsp.rules.sources import SourceFile, Sources
from omp_lsp.source.assumptions import Written

PAGE = """
The compiler accepts this assumption and then does nothing with it, or rejects its spelling.

| Written | Why it fails |
| --- | --- |
| `omp_spmd_amenable` | The name in the original design. Compilers read `ompx_spmd_amenable` |
| `[[omp::assume("...")]]` in C | Clang reads that attribute only in C++ |
| `__attribute__((assume("...")))` | An error from clang 19 on |
| `ext_ompx_spmd_amenable` | The pragma adds `ompx_` itself |
| A typing mistake | Clang passes any string on |

Strings that are far from every known name belong to other tools, and are left alone.

## Cost
The kernel stays as slow as it was, while the source says otherwise.

## Example
```c
[[omp::assume("ompx_spmd_amenable")]] int tile_width(void);

void number(int *a, int n) {
#pragma omp target teams map(from : a[0 : n])
  {
    int width = tile_width();
#pragma omp parallel for firstprivate(width)
    for (int i = 0; i < n; i++)
      a[i] = i / width;
  }
}
```

## Fix
The pragma works in C and C++ with every clang from 16 on.

```c
#pragma omp begin assumes ext_spmd_amenable
int tile_width(void);
#pragma omp end assumes

void number(int *a, int n) {
#pragma omp target teams map(from : a[0 : n])
  {
    int width = tile_width();
#pragma omp parallel for firstprivate(width)
    for (int i = 0; i < n; i++)
      a[i] = i / width;
  }
}
```
"""
_KNOWN = (
    AMENABLE,
    NO_OPENMP,
    NO_PARALLELISM,
    NO_EXTERNAL_CALLER,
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


def check(scope: Scope) -> Iterator[Diagnosis]:
    for index, unit in enumerate(scope.sources.units):
        texts = [w for w in audit.written_in(scope.sources, unit) if w.name != NOESCAPE]
        module = scope.world.modules[index]
        strings = audit.carried(module) if texts else {}
        for written in texts:
            meant = meaning(written.name)
            unread = written.spelling not in unit.honoured()
            if meant is None or (meant == canonical(written.name) and not unread):
                continue
            if unread and not _was_compiled(written, unit):
                continue
            functions = [
                function
                for symbol, function in module.functions.items()
                if meant not in map(canonical, strings.get(symbol, ()))
                and (unread or written.name in strings.get(symbol, ()))
                and ((written.in_macro and not unread) or audit.covering(written, function))
            ]
            if functions or (written.in_macro and unread):
                yield _diagnose(scope, index, written, meant, functions, unread)


def _was_compiled(written: Written, unit: SourceFile) -> bool:
    """A spelling under `#if`, or in a macro, may be meant for another compiler or language."""
    if written.in_macro:
        return bool(unit.ignored_attributes) and not written.guarded
    place = (written.span.path, written.span.line)
    return not written.guarded or any((s.path, s.line) == place for s in unit.ignored_attributes)


def _diagnose(
    scope: Scope, index: int, written: Written, meant: str, functions: list[Function], unread: bool
) -> Diagnosis:
    unit = scope.sources.units[index]
    if unread:
        language = "in C" if unit.language == "c" else "with this compiler"
        fault = f"`[[omp::assume]]` is ignored {language}"
    elif written.name == "omp_spmd_amenable":
        fault = f"`{written.written}` is an old name that no compiler reads"
    else:
        fault = f"`{written.written}` is not a name that LLVM reads"
    subject = f"`{names.untemplated(functions[0].name)}`" if functions else "this macro"
    claims = [Claim(meant, f.symbol, index) for f in functions if meant in PROVABLE]
    refuted = [a for a in map(scope.prove, claims) if a.proof is Proof.REFUTED or a.hazardous]
    remedy: Remedy
    if refuted:
        advice = f"remove it, since `{meant}` would not hold: it {refuted[0].reason}"
        remedy = Remove(((written, None),), subject)
    else:
        clause = meant.replace("ompx_", "ext_") if meant.startswith("ompx_") else meant[4:]
        clause = f"ext_{clause}" if meant == NO_EXTERNAL_CALLER else clause
        as_pragma = unread or written.spelling is Spelling.PRAGMA
        advice = f"write `#pragma omp begin assumes {clause}`" if as_pragma else f"write `{meant}`"
        targets = tuple(Target(f.symbol, f.name, unit.path) for f in functions if claims)
        remedy = Respell(((written, meant),), unit.path, targets)
    place = audit.covering(written, functions[0]) if functions else None
    finding = Finding(
        RULE.code,
        Severity.WARNING,
        f"{fault}, so the assumption on {subject} does nothing; {advice}",
        audit.span_of(written, place),
        subject=written.name,
        function=subject.strip("`"),
    )
    return Diagnosis(finding, (remedy,))


def rejected(sources: Sources, unit: SourceFile, errors: Sequence[Span]) -> Iterator[Diagnosis]:
    """For a unit that failed to compile: its assumptions in the GNU spelling, if that is why."""
    lines = {(span.path, span.line) for span in errors}

    def is_blamed(written: Written) -> bool:
        span = written.span
        return any((span.path, line) in lines for line in range(span.line, span.end_line + 1))

    gnu = [
        written
        for written in audit.written_in(sources, unit)
        if written.spelling is Spelling.GNU and written.name != NOESCAPE
        if is_blamed(written) or not written.guarded
    ]
    if not any(is_blamed(w) or w.in_macro for w in gnu) or Spelling.GNU in unit.honoured():
        return
    # The name stays as it is: the user made that promise already, and a new one needs a proof.
    remedy = Respell(tuple((written, written.name) for written in gnu), unit.path)
    for written in gnu:
        finding = Finding(
            RULE.code,
            Severity.WARNING,
            "this compiler rejects `__attribute__((assume(...)))` with a string, so the file does "
            "not compile; write `#pragma omp begin assumes`, or `[[omp::assume]]` in C++",
            written.span,
            subject=written.name,
            function=written.declarations[0].name if written.declarations else "",
        )
        yield Diagnosis(finding, (remedy,))


RULE = Rule("ignored-assumption", "An assumption does nothing", Severity.WARNING, PAGE, check)
