"""compile-error: what clang's back end stops at. The front end's errors come from the compile."""

import re
from collections.abc import Iterator

from omp_lsp.analysis.world import Node
from omp_lsp.facts.code import CODE
from omp_lsp.facts.fact import Facts
from omp_lsp.facts.faults import FAULTS
from omp_lsp.facts.kernels import KERNELS
from omp_lsp.facts.libraries import PER_THREAD, STATIC_GUARD
from omp_lsp.ir.places import line_of
from omp_lsp.ir.summary import Construct, ConstructKind
from omp_lsp.model import Severity
from omp_lsp.rules import sites
from omp_lsp.rules.diagnosis import Diagnosis
from omp_lsp.rules.rule import Rule

_WORDS = {
    ConstructKind.DYNAMIC_STACK: (
        "a variable-length array or `alloca`",
        "give the array a constant size, or allocate it on the host and map it",
    ),
    ConstructKind.WIDE_FLOAT: ("`long double` or `__float128` arithmetic", "compute in `double`"),
    ConstructKind.WIDE_INTEGER: (
        "this division or conversion of an integer wider than 64 bits",
        "narrow the operands to 64 bits first",
    ),
    ConstructKind.ORDERED_ATOMIC: (
        "an atomic load or store with this memory order",
        "make it relaxed, and order it with `#pragma omp flush`",
    ),
    ConstructKind.FENCE: ("a fence", "use `#pragma omp flush`"),
    ConstructKind.MATH_BUILTIN: (
        "this math builtin",
        "include `<math.h>` and call the plain function, which has a device version",
    ),
    ConstructKind.HOST_BUILTIN: (
        "this builtin of the host's processor",
        "keep it from the device with `#ifndef` or `declare variant`",
    ),
    ConstructKind.ASSEMBLY: (
        "this inline assembly",
        "write it for the device, or keep it from there with `#ifndef` or `declare variant`",
    ),
    ConstructKind.COMPUTED_GOTO: ("a computed `goto`", "use a `switch`"),
    ConstructKind.THREAD_LOCAL: ("this thread-local variable", PER_THREAD),
}


def check(facts: Facts) -> Iterator[Diagnosis]:
    code, faults = facts[CODE], facts[FAULTS]
    rejected, finished = faults.rejected, faults.finished
    if not rejected or finished is None:
        return
    places: dict[tuple[ConstructKind, tuple[str, str]], list[tuple[Node, Construct]]] = {}
    for index, module in enumerate(code.world.modules):
        for each in module.demands.constructs:
            if each.probe in rejected and (node := code.world.find(each.function, index)):
                places.setdefault((each.operation, _words(node, each)), []).append((node, each))
    for (operation, (what, advice)), found in places.items():

        def is_like(construct: Construct, operation: ConstructKind = operation) -> bool:
            return construct.operation is operation and construct.probe in rejected

        surviving = finished.lines_of_constructs(is_like, code.sources.is_own)
        if surviving == set():
            continue
        own = sites.own_sites(code, [(node, each.frames) for node, each in found], surviving)
        # An expression holds several such instructions, and one finding a line is enough.
        for site in {line_of(site.frame): site for site in reversed(own)}.values():
            subject = f"`{site.through}` leads to {what}, which" if site.through else what
            subject = subject.replace("to this", "to a")
            message = (
                f"{subject} stops this compiler's back end, so there is no GPU binary; {advice}"
            )
            name = operation.name.lower().replace("_", "-")
            yield sites.diagnosis(
                RULE, facts, site, message, "", subject=name, predicted=faults.predicted
            )


def _words(node: Node, construct: Construct) -> tuple[str, str]:
    guards = (c.frames for c in node.function.calls if c.callee == "__cxa_guard_acquire")
    if re.search("load atomic i8", construct.probe) and construct.frames in guards:
        return STATIC_GUARD.construct, STATIC_GUARD.advice
    return _WORDS[construct.operation]


RULE = Rule(
    "compile-error",
    Severity.ERROR,
    needs=(CODE, KERNELS, FAULTS),
    check=check,
    breaks_binary=True,
    from_compiler=True,
)
