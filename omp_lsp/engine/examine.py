"""Runs the rules on one component."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from omp_lsp.analysis.world import Node
from omp_lsp.engine import variants
from omp_lsp.engine.component import Component, Member
from omp_lsp.engine.hazards import with_hazards
from omp_lsp.engine.inlining import device_inliner
from omp_lsp.engine.links import Outcome
from omp_lsp.engine.run import Run
from omp_lsp.engine.targets import Job
from omp_lsp.engine.verdicts import directive, examine_kernels
from omp_lsp.ir import names
from omp_lsp.ir.summary import Linkage, Remark
from omp_lsp.model import (
    AssumptionRecord,
    Certainty,
    DeviceFunction,
    Finding,
    Kernel,
    Mode,
    Severity,
    Span,
)
from omp_lsp.rules import audit, causes, on_request
from omp_lsp.rules.catalog import RULES
from omp_lsp.rules.faults import Faults
from omp_lsp.rules.scope import Diagnosis, Examined, Scope
from omp_lsp.rules.sources import SourceFile, Sources
from omp_lsp.toolchain.compiler import honoured_spellings


@dataclass(frozen=True, slots=True)
class Examination:
    scope: Scope
    """Its `sources` are those of the run that made it; the texts that it read have not changed."""
    kernels: tuple[Kernel, ...]
    diagnoses: tuple[Diagnosis, ...]
    failures: tuple[Finding, ...]
    functions: tuple[DeviceFunction, ...]
    assumptions: tuple[AssumptionRecord, ...]


def source_file(
    run: Run, job: Job, files: tuple[Path, ...], ignored: frozenset[Span] = frozenset()
) -> SourceFile:
    plan = job.plan
    honoured = functools.partial(honoured_spellings, run.tools, plan.compiler, plan.language)
    return SourceFile(job.unit.source, plan.language, files, functools.cache(honoured), ignored)


def member_file(run: Run, member: Member) -> SourceFile:
    return source_file(run, member.job, member.compiled.files, member.compiled.ignored_attributes)


def examine(
    run: Run,
    component: Component,
    program: str,
    link: Outcome | Certainty,
    broken: frozenset[str],
    faults: Faults | None = None,
) -> Examination:
    members = component.members
    thorough = on_request.needs_every_pass(run.snapshot.settings.select)
    sources = Sources(run.texts.text, run.texts.resolve, (member_file(run, m) for m in members))
    # A file may have been optimized for another purpose, which must not change the report.
    needed = members if thorough else [members[index] for index in component.undecided]
    remarks: list[Remark] = [r for m in needed if m.optimized for r in m.optimized.remarks]
    if isinstance(link, Outcome):
        remarks += link.remarks
    scope = Scope(
        component.world,
        sources,
        with_hazards(run, component, link, examine_kernels(component, sources, program, link)),
        remarks,
        broken,
        lambda index, symbols: variants.with_internal(run, members[index], symbols).remarks,
        inline=device_inliner(run, component),
        faults=faults or Faults(),
    )
    run.tools.runner.check()
    checks = [rule.check for rule in RULES.values() if rule.check]
    checks += [on_request.check] if run.snapshot.settings.select else []
    return Examination(
        scope,
        tuple(each.kernel for each in scope.kernels if not _hangs_on_broken_file(scope, each)),
        tuple(diagnosis for check in checks for diagnosis in check(scope)),
        tuple(_unreadable(scope)),
        tuple(_functions(scope)),
        tuple(audit.records(scope)),
    )


def _hangs_on_broken_file(scope: Scope, examined: Examined) -> bool:
    """Such a kernel has no verdict yet, and a wrong one is worse than none."""
    if not scope.broken or examined.kernel.mode is not Mode.GENERIC:
        return False
    placed = causes.placed_causes(scope, examined, "OMP121")
    return bool(placed) and all(map(causes.is_in_broken_file, placed))


def _unreadable(scope: Scope) -> Iterator[Finding]:
    for kernel in scope.world.kernels:
        if kernel.function.entry is None:
            name = names.plain(kernel.function.name)
            message = (
                f"the kernel in `{name}` was not analyzed, because this compiler starts it in a "
                "way that omp-lsp cannot read; name a clang from 16 to 23 with `--compiler`"
            )
            span = directive(scope.sources, kernel)
            yield Finding("toolchain", Severity.ERROR, message, span, function=name)


def _functions(scope: Scope) -> Iterator[DeviceFunction]:
    world = scope.world
    spans = {each.source: each.kernel.span for each in scope.kernels}

    def reaching(nodes: Sequence[Node]) -> tuple[Span, ...]:
        kernels = (kernel for node in nodes for kernel in world.reaching_kernels(node))
        return tuple(dict.fromkeys(spans[kernel] for kernel in kernels if kernel in spans))

    undefined: dict[str, list[Node]] = {}
    for node in world.nodes:
        written = not names.is_generated(node.function.symbol)
        if written and (span := scope.sources.definition(node.function)):
            yield DeviceFunction(names.untemplated(node.function.name), span, reaching([node]))
        for call, target in node.edges():
            if call.callee and not target and not names.is_library(call.callee):
                declared = world.modules[node.module].functions.get(call.callee)
                if declared and declared.linkage is Linkage.DECLARED:
                    undefined.setdefault(names.untemplated(declared.name), []).append(node)
    for name, callers in undefined.items():
        yield DeviceFunction(name, None, reaching(callers))
