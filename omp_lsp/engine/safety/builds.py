"""The builds in which an `#if` changes a fix's functions, or the kernels that call them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from omp_lsp.analysis.world import Node, World, direct_calls
from omp_lsp.engine.analysis import Analysis
from omp_lsp.engine.component import Member
from omp_lsp.engine.marks import promised_claims
from omp_lsp.ir import names
from omp_lsp.ir.graph import closure
from omp_lsp.model import AMENABLE, Snapshot
from omp_lsp.rules.remedies import Promise
from omp_lsp.source import configurations
from omp_lsp.source.configurations import Configuration, Subject, Values
from omp_lsp.source.lexical import Range, lex
from omp_lsp.source.text import encode

MOST_BUILDS = 16
"""That one fix is proven in, besides the user's own."""


@dataclass(frozen=True, slots=True)
class PromisedCode:
    """The code on which some promises rest in one build."""

    members: Sequence[Member]
    subject: Subject
    macros: Values


def promised_code(analysis: Analysis, promises: Sequence[Promise]) -> PromisedCode:
    members: list[Member] = []
    bodies: dict[Path, set[Range]] = {}
    functions = {encode(names.unqualified(promise.target.name)) for promise in promises}
    variables: set[bytes] = set()
    for each in analysis.examined:
        scope = each.examination.scope
        nodes = list(_nodes(scope.world, promises))
        members += (each.component.members[index] for index in {node.module for node in nodes})
        for node in nodes:
            place, module = node.function.place, scope.world.modules[node.module]
            if place and scope.sources.is_own(place):
                path, line = scope.sources.locate(place.file, place.line)
                text = analysis.texts.text(path)
                body = configurations.statement_at(text.data, text.offset(line, 1))
                bodies.setdefault(path, set()).add(body)
                if not names.is_generated(node.function.symbol):
                    functions.add(encode(names.unqualified(node.function.name)))
                used = node.function.mentions.difference(module.functions)
                variables.update(encode(names.unqualified(names.demangle(s))) for s in used)
    subject = Subject(bodies, frozenset(functions), frozenset(variables))
    files = {path: analysis.text(path) for member in members for path in member.compiled.files}
    macros = configurations.deciding_macros(files, subject)
    disables = any("NDEBUG" in " ".join(member.job.unit.flags) for member in members)
    if not disables and not any(b"NDEBUG" in data for data in files.values()):
        macros.pop(b"NDEBUG", None)
    return PromisedCode(members, subject, macros)


def snapshot_in(analysis: Analysis, code: PromisedCode, configuration: Configuration) -> Snapshot:
    sources = {member.job.unit.source for member in code.members}
    buffers = dict(analysis.snapshot.buffers)
    for path in {path for member in code.members for path in member.compiled.files}:
        data, bodies = analysis.text(path), code.subject.bodies.get(path, ())
        changed = configurations.configured(data, configuration, bodies)
        if path in sources and configuration.get(b"NDEBUG", 1) is None:
            changed = configurations.with_assertions(changed)
        if changed != data:
            buffers[path] = changed
    return replace(analysis.snapshot, buffers=buffers)


def is_ruled_out(analysis: Analysis) -> bool:
    """Whether an `#error` says that there is no such build."""
    for failure in analysis.failures:
        text = analysis.texts.text(failure.span.path)
        directive = lex(text.data).directive_at(text.offsets(failure.span)[0])
        if directive and directive.keyword == b"error":
            return True
    return False


def _nodes(world: World, promises: Sequence[Promise]) -> Iterator[Node]:
    """Each promised function and its callees. A conversion also rests on the rest of its kernel."""
    for promise in promises:
        claims = list(promised_claims(world.modules, promise))
        roots = list(filter(None, (world.find(claim.symbol, claim.module) for claim in claims)))
        called = closure(roots, lambda node: (*node.successors, *world.mentioned(node)))
        yield from called
        if promise.assumption == AMENABLE:
            kernels = [kernel for root in roots for kernel in world.reaching_kernels(root)]
            generic = (kernel for kernel in kernels if kernel.function.starts_generic)
            yield from closure(generic, lambda node: (target for _, target in direct_calls(node)))
