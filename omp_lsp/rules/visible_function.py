"""OMP101: a visible function whose parallel regions cannot be dispatched by ID."""

from collections.abc import Iterator, Sequence

from omp_lsp.analysis.prover import Claim, canonical
from omp_lsp.analysis.world import Node
from omp_lsp.ir import names
from omp_lsp.ir.graph import closure
from omp_lsp.ir.places import Line, line_of
from omp_lsp.ir.summary import Linkage, Remark
from omp_lsp.model import NO_EXTERNAL_CALLER, Finding, Proof, Severity, StateMachine
from omp_lsp.rules import chains
from omp_lsp.rules.remedies import Assume, MakeStatic, Target
from omp_lsp.rules.scope import KERNELS, Diagnosis, Examined, Rule, S, Scope, listed

_MOST_NAMES = 3
_CODE = """ void two_sweeps(float *v, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    v[i] += 1;
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    v[i] *= 2;
}
#pragma omp end declare target

void advance(float *v, int n) {
#pragma omp target teams map(tofrom : v[0 : n])
  {
    checkpoint();
    two_sweeps(v, n);
  }
}
"""
_HEAD = """#pragma omp begin assumes no_openmp
void checkpoint(void);
#pragma omp end assumes

#pragma omp declare target
"""
PAGE = f"""
A state machine can pick a parallel region by an ID if one kernel alone reaches the region and
nothing else uses it. An externally visible function may have callers in other files, so every
region that it reaches keeps its address, even if no kernel calls that function. This is a warning
only where a trial compile shows that internal linkage changes that. Elsewhere it is hidden, unless
`--select` names it.

## Cost
A function whose address is taken may be the target of any indirect call, so it adds to the
register count of kernels that never run it.

## Example
With `-- -fno-offload-lto`:

```c
{_HEAD}{_CODE.lstrip()}```

## Fix
Make the function `static`. If the host calls it from other files, split it into a host interface
and a `static` device function. Or mark it `{NO_EXTERNAL_CALLER}`, which
only `omp-lsp build` honours: no compiler reads it, and `--fix` never adds it.

```c
{_HEAD}static{_CODE}```
"""


def kept_addresses(remarks: Sequence[Remark]) -> set[Line]:
    """The regions that LLVM did not give an ID."""
    return {line_of(remark) for remark in remarks if remark.code in ("OMP101", "OMP102")}


def check(scope: Scope) -> Iterator[Diagnosis]:
    for examined in scope.kernels:
        rewritten = examined.kernel.state_machine in (StateMachine.CUSTOM, StateMachine.FALLBACK)
        if rewritten and not examined.lto and (kept := kept_addresses(examined.remarks)):
            yield from _check_kernel(scope, examined, kept)


def _check_kernel(scope: Scope, examined: Examined, kept: set[Line]) -> Iterator[Diagnosis]:
    solution, module = examined.solution, examined.source.module
    paths = solution.sequential(examined.node)
    suspects: dict[Node, set[Line]] = {}
    opener: dict[Node, Node] = {}
    for node in paths.nodes:
        regions = solution.effects(node).regions
        if lines := {line_of(call.frames[0]) for call in regions if call.frames} & kept:
            for each in closure([node], solution.world.predecessors.__getitem__):
                if each.function.linkage is Linkage.STRONG and solution.world.is_visible(each):
                    suspects.setdefault(each, set()).update(lines)
                    opener.setdefault(each, node)
    claims = {node: Claim(NO_EXTERNAL_CALLER, node.function.symbol, module) for node in suspects}
    free = [node for node in suspects if scope.prove(claims[node]).proof is Proof.PROVEN]
    if not free:
        return
    trial = scope.remarks_if_internal(module, frozenset(node.function.symbol for node in free))
    still_kept = kept_addresses(trial)
    blamed = {
        node: span
        for node in free
        if trial and not suspects[node] <= still_kept
        if NO_EXTERNAL_CALLER not in map(canonical, node.function.assumptions)
        if (span := scope.sources.definition(node.function))
    }
    for node, span in blamed.items():
        function, reached = node.function, node if node in paths else opener[node]
        name = names.untemplated(function.name)
        others = [o for o in blamed if o is not node and suspects[o] & suspects[node]]
        place = reached.function.place
        trail = chains.follow(scope.sources, paths.chain(reached), (place,) if place else ())
        finding = Finding(
            RULE.code,
            Severity.WARNING,
            _message(node, reached, others),
            span,
            chains.from_kernel(examined.kernel, trail.calls if trail else ()),
            subject=name,
            function=name,
        )
        target = Target(function.symbol, function.name, scope.sources.units[module].path)
        remedies = (MakeStatic(target), Assume(target, NO_EXTERNAL_CALLER))
        yield Diagnosis(finding, remedies, (examined.kernel,))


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
        f"{name} is externally visible{how}, so {KERNELS} pick{S} {whose} parallel regions by "
        f"address and not by ID; {ways}{f'; {listed(also)} must change too' if also else ''}"
    )


def _spoken(node: Node) -> str:
    return f"`{names.untemplated(node.function.name)}`"


RULE = Rule("OMP101", "A parallel region keeps its address", Severity.WARNING, PAGE, check)
