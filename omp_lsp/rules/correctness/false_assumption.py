"""false-assumption: a promise, in the source or in a build flag, that the program breaks."""

from collections.abc import Iterator

from omp_lsp.analysis.prover import Answer
from omp_lsp.facts import chains
from omp_lsp.facts.assumptions import AUDIT, STATED
from omp_lsp.facts.code import CODE, DeviceCode
from omp_lsp.facts.fact import Facts
from omp_lsp.facts.flags import BROKEN_FLAGS, flag_witness
from omp_lsp.ir import names
from omp_lsp.model import (
    AMENABLE,
    NO_EXTERNAL_CALLER,
    NO_OPENMP,
    NO_PARALLELISM,
    NOESCAPE,
    Proof,
    Related,
    Severity,
)
from omp_lsp.rules.diagnosis import Diagnosis
from omp_lsp.rules.remedies.attributes import Remove
from omp_lsp.rules.rule import Rule

_HARM = {
    AMENABLE: "every thread of the team would do that",
    NO_OPENMP: "LLVM may drop code that the call needs",
    NO_PARALLELISM: "the kernel's workers may never run that code",
    NO_EXTERNAL_CALLER: "`omp-lsp build` cannot make it internal",
    NOESCAPE: "a local that LLVM moves to the stack may be misused",
}


def witness(code: DeviceCode, answer: Answer) -> tuple[Related, ...]:
    trail = chains.follow(code.sources, answer.chain, answer.frames)
    if trail is None:
        return ()
    return (*trail.calls, Related(code.sources.call(trail.frame, trail.through), answer.reason))


def check(facts: Facts) -> Iterator[Diagnosis]:
    yield from _in_source(facts)
    for flag, verdict in facts[BROKEN_FLAGS]:
        *calls, last = flag_witness(facts[CODE], verdict)
        message = (
            f"`{flag}` is false: {verdict.reason}, and the runtime then lacks the code for that, "
            "so the kernel may hang or give wrong results; remove the flag from the build"
        )
        function = chains.holder(verdict.frames[0]) if verdict.frames else ""
        yield Diagnosis(RULE.finding(message, last.span, calls, subject=flag, function=function))


def _in_source(facts: Facts) -> Iterator[Diagnosis]:
    false = [each for each in facts[STATED] if facts[AUDIT][each.claim].proof is Proof.REFUTED]
    for each in false:
        answer, name = facts[AUDIT][each.claim], names.untemplated(each.function.name)
        finding = RULE.finding(
            f"`{each.claim.name}` is false: `{name}` {answer.reason}, so "
            f"{_HARM[each.claim.name]}; remove the assumption",
            each.span,
            witness(facts[CODE], answer),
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


RULE = Rule(
    "false-assumption",
    Severity.ERROR,
    needs=(CODE, STATED, AUDIT, BROKEN_FLAGS),
    check=check,
    fix_order=20,
)
