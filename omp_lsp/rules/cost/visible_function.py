"""OMP101: a visible function whose parallel regions cannot be dispatched by ID."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omp_lsp.analysis.prover import Claim, canonical
from omp_lsp.analysis.remarks import kept_addresses
from omp_lsp.analysis.world import Node
from omp_lsp.facts import chains
from omp_lsp.facts.code import CODE, PROOF, REMARKS_IF_STATIC
from omp_lsp.facts.fact import Facts, gathered
from omp_lsp.facts.kernels import KERNELS, AnalyzedKernel
from omp_lsp.ir import names
from omp_lsp.ir.graph import closure
from omp_lsp.ir.places import Line, line_of
from omp_lsp.ir.summary import Linkage
from omp_lsp.model import NO_EXTERNAL_CALLER, Dispatch, Kernel, Proof, Severity, StateMachine
from omp_lsp.model.wording import listed, remaining
from omp_lsp.rules.cost import relayed
from omp_lsp.rules.diagnosis import THE_KERNELS, Diagnosis, S
from omp_lsp.rules.remedies.attributes import Assume, MakeStatic
from omp_lsp.rules.remedies.remedy import Target
from omp_lsp.rules.rule import FixEffect, Rule

_MOST_NAMES = 3
_BY_ID = "parallel regions are dispatched by ID"


class _Suspects(NamedTuple):
    """The visible functions that reach those regions of a kernel which keep their addresses."""

    analyzed: AnalyzedKernel
    regions: dict[Node, set[Line]]
    opener: dict[Node, Node]
    """For each, a function that opens one of its regions."""

    def claim(self, node: Node) -> Claim:
        return Claim(NO_EXTERNAL_CALLER, node.function.symbol, self.analyzed.source.module)


def _suspects(facts: Facts) -> Iterator[_Suspects]:
    for analyzed in facts[KERNELS]:
        rewritten = analyzed.kernel.state_machine in (StateMachine.CUSTOM, StateMachine.FALLBACK)
        if not rewritten or analyzed.lto or not (kept := kept_addresses(analyzed.remarks)):
            continue
        solution, found = analyzed.solution, _Suspects(analyzed, {}, {})
        for node in solution.sequential(analyzed.node).nodes:
            regions = solution.effects(node).regions
            if lines := {line_of(call.frames[0]) for call in regions if call.frames} & kept:
                for each in closure([node], solution.world.predecessors.__getitem__):
                    if each.function.linkage is Linkage.STRONG and solution.world.is_visible(each):
                        found.regions.setdefault(each, set()).update(lines)
                        found.opener.setdefault(each, node)
        yield found


def _trials(facts: Facts) -> Iterator[tuple[tuple[int, frozenset[str]], _Suspects]]:
    """The suspects that no other file calls, as a module and its symbols."""
    for each in facts[_SUSPECTS]:
        claims = map(each.claim, each.regions)
        if free := frozenset(c.symbol for c in claims if facts[_PROOFS][c].proof is Proof.PROVEN):
            yield (each.analyzed.source.module, free), each


def check(facts: Facts) -> Iterator[Diagnosis]:
    return (each for trial, found in _trials(facts) for each in _blame(facts, found, *trial))


def _blame(
    facts: Facts, found: _Suspects, module: int, free: frozenset[str]
) -> Iterator[Diagnosis]:
    code, (analyzed, suspects, opener) = facts[CODE], found
    paths = analyzed.solution.sequential(analyzed.node)
    trial = facts[_IF_STATIC][module, free]
    still_kept = kept_addresses(trial)
    blamed = {
        node: span
        for node in suspects
        if node.function.symbol in free and trial and not suspects[node] <= still_kept
        if NO_EXTERNAL_CALLER not in map(canonical, node.function.assumptions)
        if (span := code.sources.definition(node.function))
    }
    for node, span in blamed.items():
        function, reached = node.function, node if node in paths else opener[node]
        name = names.untemplated(function.name)
        others = [o for o in blamed if o is not node and suspects[o] & suspects[node]]
        place = reached.function.place
        trail = chains.follow(code.sources, paths.chain(reached), (place,) if place else ())
        finding = RULE.finding(
            _message(node, reached, others),
            span,
            chains.from_kernel(analyzed.kernel, trail.calls if trail else ()),
            subject=name,
            function=name,
        )
        target = Target(function.symbol, function.name, code.sources.units[module].path)
        remedies = (MakeStatic(target), Assume(target, NO_EXTERNAL_CALLER))
        yield Diagnosis(finding, remedies, (analyzed.kernel,))


def _message(node: Node, reached: Node, others: Sequence[Node]) -> str:
    """`others` keep the same regions from their IDs."""
    name, how, whose, which = _spoken(node), "", "its", "it"
    if reached is not node:
        how, whose, which = f" and reaches {_spoken(reached)}", "that function's", name
    ways = (
        f"make {which} `static`, split it into a host interface and a `static` device function, "
        f"or mark it `{NO_EXTERNAL_CALLER}`, which only `omp-lsp build` honours"
    )
    if node.function.symbol == "main":
        ways = "take `main` out of `declare target`"
    also = list(dict.fromkeys(map(_spoken, others)))
    if len(also) > _MOST_NAMES:
        also = [f"{len(also)} other functions"]
    return (
        f"{name} is externally visible{how}, so {THE_KERNELS} pick{S} {whose} parallel regions by "
        f"address and not by ID; {ways}{f'; {listed(also)} must change too' if also else ''}"
    )


def _spoken(node: Node) -> str:
    return f"`{names.untemplated(node.function.name)}`"


def _describe_fix(effect: FixEffect) -> list[str]:
    """With no visible function left and no gain, the rest rests on what only `build` honours."""

    def by_id(kernel: Kernel) -> int:
        return sum(region.dispatch is Dispatch.ID for region in kernel.regions)

    said = [remaining(effect.left, "visible function")] if effect.left else []
    if any(by_id(new) > by_id(old) for old, new in effect.kernels):
        return [_BY_ID, *said]
    return said or [f"{_BY_ID} in `omp-lsp build` alone"]


_SUSPECTS = gathered(_suspects, KERNELS)
_PROOFS = PROOF.about(lambda f: (s.claim(n) for s in f[_SUSPECTS] for n in s.regions), _SUSPECTS)
_IF_STATIC = REMARKS_IF_STATIC.about(lambda facts: dict(_trials(facts)), _SUSPECTS, _PROOFS)
RULE = Rule(
    "OMP101",
    Severity.WARNING,
    needs=(CODE, _SUSPECTS, _PROOFS, _IF_STATIC),
    check=check,
    on_request=relayed.on_device("OMP101"),
    fix_order=80,
    describe_fix=_describe_fix,
)
