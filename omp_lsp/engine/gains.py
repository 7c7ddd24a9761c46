"""What a fix did for the kernels, in the words of its title."""

from collections import Counter
from collections.abc import Sequence

from omp_lsp.engine.analysis import Analysis
from omp_lsp.ir import names
from omp_lsp.model import Dispatch, Finding, Kernel, Mode, Placement, Severity, StateMachine
from omp_lsp.rules.scope import listed

Pair = tuple[Kernel, Kernel]
_BY_ID = "parallel regions are dispatched by ID"


def _by_name(analysis: Analysis) -> dict[object, Kernel]:
    """An edit moves lines, but not the order of a function's kernels."""
    kernels = [kernel for each in analysis.examined for kernel in each.examination.kernels]
    seen: Counter[object] = Counter()
    found: dict[object, Kernel] = {}
    for kernel in sorted(kernels, key=lambda kernel: kernel.span):
        name = (kernel.span.path, kernel.signature, kernel.arch, kernel.program)
        seen[name] += 1
        found[name, seen[name]] = kernel
    return found


def pairs(before: Analysis, after: Analysis) -> list[Pair]:
    now = _by_name(after)
    return [(old, now[name]) for name, old in _by_name(before).items() if name in now]


def _subject(kernels: Sequence[Kernel], verb: str) -> str:
    count = len({kernel.span for kernel in kernels})
    holders = list(dict.fromkeys(f"`{names.untemplated(k.function)}`" for k in kernels))
    word, _, rest = verb.partition(" ")
    if count == 1:
        return f"the kernel in {holders[0]} {word}s {rest}"
    return (
        f"the kernels in {listed(holders)} {verb}"
        if len(holders) < 3
        else f"{count} kernels {verb}"
    )


def _globalized(kernel: Kernel) -> list[str]:
    return [v.name for v in kernel.variables if v.placement is Placement.GLOBALIZED]


def _remaining(count: int, what: str) -> str:
    return f"{count} {what} remains" if count == 1 else f"{count} {what}s remain"


def _by_id(kernel: Kernel) -> int:
    return sum(region.dispatch is Dispatch.ID for region in kernel.regions)


def _dispatch(both: Sequence[Pair], left: int) -> list[str]:
    """With no visible function left and no gain, the rest rests on what only `build` honours."""
    said = [_remaining(left, "visible function")] if left else []
    if any(_by_id(new) > _by_id(old) for old, new in both):
        return [_BY_ID, *said]
    return said or [f"{_BY_ID} in `omp-lsp build` alone"]


def describe(before: Analysis, after: Analysis, finding: Finding) -> str:
    both = pairs(before, after)
    converted = [new for old, new in both if old.mode is Mode.GENERIC and new.mode is not old.mode]
    if converted:
        return _subject(converted, "become SPMD")
    lighter = [
        new
        for old, new in both
        if old.state_machine is StateMachine.FALLBACK and new.state_machine is not old.state_machine
    ]
    said = [_subject(lighter, "lose the fallback")] if lighter else []
    freed = [
        name for old, new in both for name in Counter(_globalized(old)) - Counter(_globalized(new))
    ]
    if freed:
        words = list(dict.fromkeys(f"`{name}`" if name else "a temporary" for name in freed))
        said.append(f"{listed(words)} {'is' if len(words) == 1 else 'are'} no longer globalized")
    own = {new.span for old, new in both if old.span in finding.kernels}
    left = sum(
        1
        for (code, _), diagnosis in after.diagnoses.items()
        if code == finding.code and any(kernel.span in own for kernel in diagnosis.owners)
    )
    if finding.code == "OMP121" or (finding.code in ("OMP113", "OMP133") and not said):
        what = "blocker" if finding.code == "OMP121" else "such call"
        said.append(_remaining(left, what))
    if finding.code == "OMP101":
        said += _dispatch(both, left)
    if finding.code == "undefined-symbol":
        errors = [d.finding for d in after.diagnoses.values() if d.finding.code == finding.code]
        symbols = {each.subject for each in errors if each.severity is Severity.ERROR}
        said += [_remaining(len(symbols), "undefined symbol")] if symbols else []
    slower = [new for old, new in both if new.mode is Mode.GENERIC and old.mode is not new.mode]
    if slower:
        said.append(_subject(slower, "turn generic"))
    if len(after.failures) < len(before.failures):
        said.append("the file compiles")
    return ", ".join(said)
