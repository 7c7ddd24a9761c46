"""Whether the kernels that a fix converts to SPMD mode are free of races."""

from collections import Counter
from collections.abc import Iterator, Sequence

from omp_lsp.analysis.conversion import Cause, Evidence, Hazard
from omp_lsp.engine.analysis import Analysis
from omp_lsp.engine.marks import promised_claims
from omp_lsp.engine.safety.assessment import Assessment, combined
from omp_lsp.ir import names
from omp_lsp.model import AMENABLE, Kernel, Mode
from omp_lsp.rules import chains
from omp_lsp.rules.remedies import Promise
from omp_lsp.rules.scope import Examined, Scope
from omp_lsp.rules.unsafe_conversion import consequence


def new_hazards(before: Analysis, after: Analysis, promises: Sequence[Promise]) -> Assessment:
    """A fix that promises nothing repairs what was written, so it takes more to stop it.

    That is a sure race, in a kernel that a false assumption had not converted already.
    """
    converted = {_name(e.kernel) for _, e in _kernels(before) if e.kernel.mode is Mode.SPMDIZED}
    known = Counter(_likeness(e.kernel, h) for _, e in _kernels(before) for h in e.hazards)
    assessments = []
    for scope, examined in _kernels(after):
        for hazard in examined.hazards:
            likeness = _likeness(examined.kernel, hazard)
            known[likeness] -= 1
            stops_repair = hazard.evidence is Evidence.SURE and likeness[0] not in converted
            if known[likeness] < 0 and (promises or stops_repair):
                assessments.append(_assess(scope, examined.kernel, hazard))
    return combined(assessments)


def hazards_of_callers(after: Analysis, promises: Sequence[Promise]) -> Assessment:
    """For code that was not analyzed before the fix: any kernel that calls it may be its doing."""
    return combined(
        _assess(scope, examined.kernel, hazard)
        for scope, examined in _kernels(after)
        if examined.hazards and _calls_amenable(scope, examined, promises)
        for hazard in examined.hazards
    )


def _kernels(analysis: Analysis) -> Iterator[tuple[Scope, Examined]]:
    scopes = (each.examination.scope for each in analysis.examined)
    return ((scope, examined) for scope in scopes for examined in scope.kernels)


def _calls_amenable(scope: Scope, examined: Examined, promises: Sequence[Promise]) -> bool:
    world, amenable = scope.world, (each for each in promises if each.assumption == AMENABLE)
    symbols = {claim.symbol for each in amenable for claim in promised_claims(world.modules, each)}
    callers = (n for n in world.nodes if any(call.callee in symbols for call in n.function.calls))
    return any(examined.source in world.reaching_kernels(node) for node in callers)


def _name(kernel: Kernel) -> object:
    """What an edit that moves lines leaves the same."""
    return kernel.span.path, kernel.signature, kernel.arch, kernel.program


def _likeness(kernel: Kernel, hazard: Hazard) -> tuple[object, Cause, Evidence]:
    return _name(kernel), hazard.cause, hazard.evidence


def _assess(scope: Scope, kernel: Kernel, hazard: Hazard) -> Assessment:
    named = f"the kernel in `{names.untemplated(kernel.function)}`"
    if hazard.cause is Cause.UNSEEN:
        return Assessment(doubts=(f"{named} has no race once converted, which was not seen",))
    trail = chains.follow(scope.sources, (), hazard.write)
    span = scope.sources.call(trail.frame) if trail else kernel.span
    statement = scope.sources.text(span.path).line(span.line).decode(errors="replace").strip()
    into_mapped = hazard.cause is Cause.COPY and not hazard.variable
    if hazard.evidence is Evidence.SURE or into_mapped:
        return Assessment(f"{named} would be converted, and at `{statement}` {consequence(hazard)}")
    if hazard.cause is Cause.SERIAL_REGION:
        return Assessment(
            doubts=(f"all threads may run `{statement}` whole, if its `if` is false",)
        )
    return Assessment(doubts=(f"`{statement}` is no race once {named} is converted",))
