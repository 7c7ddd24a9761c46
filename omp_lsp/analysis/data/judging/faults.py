"""Turns what a replay observes into faults, one for each cause."""

from collections.abc import Iterator
from typing import NamedTuple

from omp_lsp.analysis.data.judging.effects import Touch
from omp_lsp.analysis.data.judging.footprints import covers
from omp_lsp.analysis.data.judging.state import BufferState, Damage, Flaw, ItemUse
from omp_lsp.analysis.data.results import MapItem, MappingFault, Mistake
from omp_lsp.analysis.data.tracing.trace import DirectiveRun, LoopRun, Spot, TracedAccess
from omp_lsp.analysis.data.values.pointers import Buffer
from omp_lsp.ir.summary import Frame, Frames

_FINAL = (
    Mistake.PAST_SECTION,
    Mistake.PAST_ALLOCATION,
    Mistake.PAST_PRESENT,
    Mistake.UNMAPPED,
    Mistake.UNATTACHED,
)
"""After these, all else that goes wrong with a buffer may follow from them."""


class Observation(NamedTuple):
    buffer: Buffer
    site: object
    fault: MappingFault | None
    is_conditional: bool


class AccessLog:
    """Every execution of every access, right or wrong."""

    def __init__(self) -> None:
        self.all: list[Observation] = []

    def add(
        self,
        buffer: Buffer,
        access: TracedAccess | MapItem,
        fault: MappingFault | None = None,
        is_conditional: bool = False,
    ) -> None:
        site: object = access
        if isinstance(access, TracedAccess):
            site = access.spot.activation.routine, access.spot.location, access.is_write
        self.all.append(Observation(buffer, site, fault, is_conditional))

    def faults(self) -> Iterator[tuple[Buffer, MappingFault]]:
        """An access that may not happen counts only if it is wrong wherever it could."""
        right = {(each.buffer, each.site) for each in self.all if each.fault is None}
        found = [
            (each.buffer, each.fault)
            for each in self.all
            if each.fault and not (each.is_conditional and (each.buffer, each.site) in right)
        ]
        final: dict[Buffer, MappingFault] = {}
        for buffer, fault in found:
            if fault.mistake in _FINAL:
                final.setdefault(buffer, fault)
        told = set()
        for buffer, fault in found:
            cause = (buffer, fault.mapped or fault.kernel)
            if final.get(buffer, fault) is fault and cause not in told:
                told.add(cause)
                yield buffer, fault


def frames_of(spot: Spot) -> Frames:
    return tuple(frame for each in spot.chain() if (frame := each.frame()))


def plain(use: ItemUse | None) -> MapItem | None:
    return use.plain() if use else None


def of_access(mistake: Mistake, access: TracedAccess, launch: DirectiveRun | None) -> MappingFault:
    kernel = launch.directive if launch else None
    return MappingFault(mistake, frames_of(access.spot), access.is_write, kernel)


def of_flaw(
    state: BufferState, buffer: Buffer, touch: Touch, flaw: Flaw, launch: DirectiveRun | None
) -> MappingFault:
    mistake = _mistake(flaw, launch)
    around = state.around(flaw.footprint)
    if mistake is Mistake.STALE_ON_HOST:
        newer, host_access = any(each.host_is_newer for each in around), touch.access
    else:
        newer, host_access = (
            any(each.device_is_newer for each in around),
            flaw.write or touch.access,
        )
    is_stale = mistake in (Mistake.STALE_ON_HOST, Mistake.STALE_ON_DEVICE, Mistake.OVERWRITTEN)
    newer |= mistake is Mistake.OVERWRITTEN
    can_update = is_stale and (not newer or covers(flaw.footprint, flaw.bounds))
    return MappingFault(
        mistake,
        frames_of(touch.access.spot),
        kernel=launch.directive if launch else None,
        mapped=plain(flaw.mapped),
        written=frames_of(flaw.write.spot) if flaw.write else (),
        writer=flaw.writer.directive if flaw.writer else None,
        skipped=plain(flaw.reverted if mistake is Mistake.WRONG_WAY else flaw.skipped),
        ended=plain(flaw.ended),
        variable=flaw.variable or (buffer.name if buffer.is_declare_target else ""),
        update_at=_statement(host_access, flaw.mapped) if can_update else None,
        needs_old_values=not flaw.is_all_written,
    )


def _mistake(flaw: Flaw, launch: DirectiveRun | None) -> Mistake:
    if flaw.variable:
        return Mistake.PASSED_BY_VALUE
    if flaw.damage is Damage.UNSET:
        return Mistake.COPIED_BACK_UNSET if flaw.ended else Mistake.NOT_COPIED_IN
    if flaw.damage is Damage.MISSES_HOST_WRITE:
        return Mistake.OVERWRITTEN if flaw.ended else Mistake.STALE_ON_DEVICE
    if flaw.reverted:
        return Mistake.WRONG_WAY
    return Mistake.NOT_COPIED_BACK if flaw.ended or launch else Mistake.STALE_ON_HOST


def _statement(access: TracedAccess, mapped: ItemUse | None) -> Frame | None:
    """Where the access is made, with all its loops, in the function whose clause names the data."""
    chain = access.spot.chain()
    loops = [level.spot for level in access.nest if isinstance(level, LoopRun)]
    if mapped is None:
        return loops[0].frame() if loops else chain[0].frame()
    activation = mapped.offload.spot.activation
    spots = [spot for spot in (*loops, *chain) if spot.activation is activation]
    return spots[0].frame() if spots else None
