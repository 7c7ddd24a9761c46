"""false-assumption: a promise that the program's own definitions break."""

from collections.abc import Iterator

from omp_lsp.analysis.prover import Answer
from omp_lsp.ir import names
from omp_lsp.model import (
    AMENABLE,
    NO_EXTERNAL_CALLER,
    NO_OPENMP,
    NO_PARALLELISM,
    NOESCAPE,
    Finding,
    Proof,
    Related,
    Severity,
)
from omp_lsp.rules import audit, chains
from omp_lsp.rules.remedies import Remove
from omp_lsp.rules.scope import Diagnosis, Rule, Scope

PAGE = """
No compiler checks an assumption. omp-lsp holds each against every definition in the program, and
this one is refuted. The related places lead to the witness.

## Cost
Wrong results, or a hang, with no message. A function that is wrongly SPMD-amenable runs on every
thread of the team, although the program means it to run once.

## Example
```c
#pragma omp declare target
static int calls;
#pragma omp begin assumes ext_spmd_amenable
int row_length(int n) { return calls++, n; }
#pragma omp end assumes
#pragma omp end declare target

void stamp(int *a, int n) {
#pragma omp target teams num_teams(1) map(from : a[0 : n])
  {
    int length = row_length(n);
#pragma omp parallel for firstprivate(length)
    for (int i = 0; i < n; i++)
      a[i] = length;
  }
}
```

## Fix
Remove the assumption. Where LLVM sees the definition, it leaves the write to one thread and
converts the kernel all the same.

```c
#pragma omp declare target
static int calls;
int row_length(int n) { return calls++, n; }
#pragma omp end declare target

void stamp(int *a, int n) {
#pragma omp target teams num_teams(1) map(from : a[0 : n])
  {
    int length = row_length(n);
#pragma omp parallel for firstprivate(length)
    for (int i = 0; i < n; i++)
      a[i] = length;
  }
}
```
"""
_HARM = {
    AMENABLE: "every thread of the team would do that",
    NO_OPENMP: "LLVM may drop code that the call needs",
    NO_PARALLELISM: "the kernel's workers may never run that code",
    NO_EXTERNAL_CALLER: "`omp-lsp build` cannot make it internal",
    NOESCAPE: "a local that LLVM moves to the stack may be misused",
}


def witness(scope: Scope, answer: Answer) -> tuple[Related, ...]:
    trail = chains.follow(scope.sources, answer.chain, answer.frames)
    if trail is None:
        return ()
    return (*trail.calls, Related(scope.sources.call(trail.frame, trail.through), answer.reason))


def check(scope: Scope) -> Iterator[Diagnosis]:
    false = [each for each in audit.stated(scope) if scope.prove(each.claim).proof is Proof.REFUTED]
    for each in false:
        answer, name = scope.prove(each.claim), names.untemplated(each.function.name)
        finding = Finding(
            RULE.code,
            Severity.ERROR,
            f"`{each.claim.name}` is false: `{name}` {answer.reason}, so "
            f"{_HARM[each.claim.name]}; remove the assumption",
            each.span,
            witness(scope, answer),
            subject=each.claim.name,
            function=name,
        )
        together = [each]
        if each.claim.name == NOESCAPE:
            together = [
                o for o in false if o.claim._replace(module=each.claim.module) == each.claim
            ]
        places = {
            (o.span, o.written.span): (o.written, o.declaration) for o in together if o.written
        }
        block = each.written.site.block if each.written else None
        subject = f"`{name}`"
        if block and (block.is_global or not each.declaration):
            subject = "the whole file" if block.is_global else "the whole block"
        remedies = (Remove(tuple(places.values()), subject),) if each.written else ()
        yield Diagnosis(finding, remedies)


RULE = Rule("false-assumption", "An assumption is false", Severity.ERROR, PAGE, check)
