"""OMP112 and OMP113: a local that stays globalized, and the call that captures it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from omp_lsp.analysis.captures import Leak, capture, leaks
from omp_lsp.analysis.prover import Claim
from omp_lsp.analysis.runtime import Role, role_of
from omp_lsp.analysis.world import Chain, Paths, Step, calls_and_regions
from omp_lsp.ir import names
from omp_lsp.ir.summary import Base, Exit, Function, Origin
from omp_lsp.model import NOESCAPE, Finding, Proof, Related, Severity, Span
from omp_lsp.rules import chains, undefined_symbol
from omp_lsp.rules.remedies import NoEscape, Target
from omp_lsp.rules.scope import KERNELS, Diagnosis, Examined, Local, Rule, S, Scope, listed
from omp_lsp.source.parsing.declarations import Declaration

_CODE = """
static double norm1(int cell) {
  double slope[3];
  slopes(slope, cell);
  return slope[0] + slope[1] + slope[2];
}

void roughness(double *r, int n) {
#pragma omp target teams distribute parallel for map(from : r[0 : n])
  for (int i = 0; i < n; i++)
    r[i] = norm1(i);
}
"""
_EXAMPLE = f"""
## Cost
Each thread allocates the variable from the runtime on every call: from a small pool of shared
memory, and from the device's heap once that is full. The variable cannot live in registers.

## Example
```c
void slopes(double *out, int cell);
{_CODE}```

## Fix
Let LLVM see the definition, or promise that the function keeps no copy of the pointer. The
attribute is clang's own, and must be on every declaration of the function.

```c
void slopes(__attribute__((noescape)) double *out, int cell);
{_CODE}```
"""
VARIABLE_PAGE = f"""
On a GPU one thread cannot read another's stack, so clang globalizes a local whose address is
taken. LLVM moves it back to the stack, or to shared memory, when it can follow every use of the
address. For this variable it could not. The call to blame gets [OMP113](OMP113.md).
{_EXAMPLE}"""
CALL_PAGE = f"""
This call gets the address of a local and may keep it, so the local stays globalized
([OMP112](OMP112.md)).
{_EXAMPLE}"""


@dataclass(frozen=True, slots=True)
class _Capture:
    """A call in the user's code that takes a variable's address out of LLVM's sight."""

    span: Span
    trail: chains.Trail
    callee: str
    fault: str
    advice: str
    parameter: tuple[Target, int] | None = None


def _chain(local: Local) -> Chain:
    paths = Paths(local.kernel, calls_and_regions)
    return paths.chain(local.node) if local.node in paths else ()


def _captures(scope: Scope, local: Local) -> list[_Capture]:
    origin = Origin(Base.VARIABLE, local.index)
    found = [leak for leak in leaks(local.world, local.node, origin) if leak.call]
    if not found and (best := capture(local.world, local.node, origin)) and best.chain:
        found = [best]
    described = (_describe(scope, local, leak) for leak in found)
    return list({(each.span, each.parameter): each for each in described if each}.values())


def _describe(scope: Scope, local: Local, leak: Leak) -> _Capture | None:
    # Where a defined function lets the address go, the call to change is the one that gave it.
    step = Step(leak.node, leak.call) if leak.call else leak.chain[0]
    chain = (*_chain(local), *(leak.chain if leak.call else ()))
    trail = chains.follow(scope.sources, chain, step.call.frames)
    if trail is None or (step.call.callee or "").startswith("__kmpc_"):
        return None
    declared = local.world.declaration(step)
    name = trail.through or (names.untemplated(declared.name) if declared else "")
    span = scope.sources.call(trail.frame, name)
    callee = f"`{name}`" if name else "an indirect call"
    if not leak.call:
        fault = "stores" if leak.exit is Exit.STORED else "passes on"
        return _Capture(span, trail, callee, fault, "pass a copy, or keep the pointer local")
    if not declared or trail.through or role_of(declared.symbol) is not Role.OTHER:
        return _Capture(span, trail, callee, "may keep", "call a function that LLVM can see")
    if missing := scope.faults.lacking.get(declared.symbol):
        return _Capture(span, trail, callee, "may keep", undefined_symbol.advice(missing))
    module = local.modules[leak.node.module]
    unit = scope.sources.units[module]
    answer = scope.prove(Claim(NOESCAPE, declared.symbol, module, leak.argument))
    if answer.proof is Proof.REFUTED or answer.hazardous:
        advice = f"it {answer.reason}, so do not mark the parameter `noescape`"
        return _Capture(span, trail, callee, "may keep", advice)
    found = scope.sources.declarations(declared.name, unit)
    if obstacle := _obstacle(found, declared, leak.argument):
        defined = scope.world.find(declared.symbol, module) is not None
        step_out = "build with `-foffload-lto`" if defined else "call a function that LLVM can see"
        return _Capture(span, trail, callee, "may keep", f"{obstacle}, so {step_out}")
    basis = "(its body allows that)" if answer.proof is Proof.PROVEN else "if it keeps none"
    advice = f"mark the parameter `noescape` {basis}"
    parameter = (Target(declared.symbol, declared.name, unit.path), leak.argument)
    return _Capture(span, trail, callee, "may keep", advice, parameter)


def _obstacle(found: Sequence[Declaration], callee: Function, argument: int) -> str:
    """Why no edit can mark the parameter."""
    if not found or found[0].from_macro:
        return "its declaration is in a system header or made by a macro"
    if argument not in callee.pointer_parameters:
        return "an argument for `...` cannot be marked `noescape`"
    has_this = found[0].is_member and not any(each.is_static for each in found)
    if has_this and argument == callee.pointer_parameters[0]:
        return "`this` cannot be marked `noescape`"
    return ""


def _cases(scope: Scope) -> Iterator[tuple[Examined, Local, list[_Capture]]]:
    for examined in scope.kernels:
        for local in examined.globalized if not examined.disabled_by else ():
            captures = _captures(scope, local)
            broken = (
                names.unqualified(each.callee.strip("`")) in scope.broken for each in captures
            )
            if not (examined.lto and any(broken)):
                yield examined, local, captures


def _remedies(captures: list[_Capture]) -> tuple[NoEscape, ...]:
    parameters = [each.parameter for each in captures if each.parameter]
    whole = parameters and len(parameters) == len(captures)
    return (NoEscape(tuple(dict.fromkeys(parameters))),) if whole else ()


def _can_be_freed(local: Local, captures: list[_Capture]) -> bool:
    """Whether `noescape` on every call would bring the variable back to the stack."""
    others = leaks(local.world, local.node, Origin(Base.VARIABLE, local.index))
    held = any(leak.exit in (Exit.STORED, Exit.SHARED) for leak in others)
    return bool(_remedies(captures)) and local.variable.size is not None and not held


def check_variables(scope: Scope) -> Iterator[Diagnosis]:
    for examined, local, captures in _cases(scope):
        variable = local.variable
        frames = local.node.function.variables[local.index].frames
        trail = chains.follow(scope.sources, _chain(local), frames)
        size = "sized at run time" if variable.size is None else f"{variable.size} bytes"
        what = f"`{variable.name}`" if variable.name else "a temporary"
        if captures:
            callees = listed(list(dict.fromkeys(each.callee for each in captures)))
            hardest = next((each for each in captures if not each.parameter), captures[0])
            fault = hardest.fault if len(captures) == 1 else "may keep"
            why, advice = f"{callees} {fault} its address", hardest.advice
        else:
            why, advice = _other_reason(local)
        related = [Related(each.span, "gets its address") for each in captures]
        finding = Finding(
            VARIABLE.code,
            Severity.WARNING,
            f"{what} ({size}) stays globalized because {why}, so {KERNELS} allocate{S} it "
            f"from the runtime; {advice}",
            variable.span,
            chains.from_kernel(examined.kernel, (*(trail.calls if trail else ()), *related)),
            subject=variable.name,
            function=chains.holder(trail.frame, examined.kernel) if trail else "",
            predicted=examined.guessed_placement,
        )
        yield Diagnosis(finding, _remedies(captures), (examined.kernel,))


def _other_reason(local: Local) -> tuple[str, str]:
    if local.variable.size is None:
        return "only a fixed size can be moved", "give it a constant size"
    leak = capture(local.world, local.node, Origin(Base.VARIABLE, local.index))
    if leak and leak.exit is Exit.SHARED:
        return (
            "a parallel region shares it",
            "remove the nested region, or make it `firstprivate` if the region only reads it",
        )
    if leak and leak.exit is Exit.STORED:
        return "its address is stored", "store a copy of its value instead"
    return "LLVM loses track of its address", "use it directly, and not through a stored pointer"


def check_calls(scope: Scope) -> Iterator[Diagnosis]:
    calls: dict[tuple[Span, int], list[tuple[Examined, Local, _Capture]]] = {}
    gaining: set[tuple[Span, int]] = set()
    for examined, local, captures in _cases(scope):
        if _can_be_freed(local, captures):
            gaining.update((each.span, id(examined)) for each in captures)
        for each in captures:
            calls.setdefault((each.span, id(examined)), []).append((examined, local, each))
    for call, group in calls.items():
        examined, _, first = next((each for each in group if not each[2].parameter), group[0])
        variables = list(dict.fromkeys(local.variable.name for _, local, _ in group))
        what = listed([f"`{name}`" if name else "a temporary" for name in variables])
        finding = Finding(
            CALL.code,
            Severity.WARNING,
            f"{first.callee} {first.fault} the address of {what}, which {KERNELS} must then "
            f"allocate from the runtime; {first.advice}",
            first.span,
            chains.from_kernel(examined.kernel, first.trail.calls),
            subject=first.callee.strip("`"),
            function=chains.holder(first.trail.frame, examined.kernel),
            predicted=examined.guessed_placement,
        )
        remedies = _remedies([each for *_, each in group]) if call in gaining else ()
        yield Diagnosis(finding, remedies, (examined.kernel,))


VARIABLE = Rule(
    "OMP112", "A local variable stays globalized", Severity.WARNING, VARIABLE_PAGE, check_variables
)
CALL = Rule("OMP113", "A call captures a local variable", Severity.WARNING, CALL_PAGE, check_calls)
