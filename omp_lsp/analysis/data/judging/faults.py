"""Turns what a replay observes into faults, one for each cause."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from omp_lsp.analysis.data.judging.effects import Touch
from omp_lsp.analysis.data.judging.footprints import may_overlap
from omp_lsp.analysis.data.judging.ledger import CopyLedger
from omp_lsp.analysis.data.judging.state import BufferState, Damage, Flaw, ItemUse
from omp_lsp.analysis.data.judging.updates import StaleAccess, UpdateLog, site_of
from omp_lsp.analysis.data.results import MapItem, MappingFault, MissingUpdate, Mistake
from omp_lsp.analysis.data.tracing.trace import DirectiveRun, Spot, TracedAccess
from omp_lsp.analysis.data.values.pointers import Buffer, Storage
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
    stale: Sequence[StaleAccess] = ()
    mapped: ItemUse | None = None


class AccessLog:
    """Every execution of every access, right or wrong."""

    def __init__(self, ledger: CopyLedger) -> None:
        self.all: list[Observation] = []
        self.updates = UpdateLog()
        self._ledger = ledger

    def add(
        self,
        buffer: Buffer,
        access: TracedAccess | MapItem,
        fault: MappingFault | None = None,
        is_conditional: bool = False,
    ) -> None:
        site = site_of(access) if isinstance(access, TracedAccess) else access
        self.all.append(Observation(buffer, site, fault, is_conditional))

    def add_flawed_read(
        self,
        state: BufferState,
        touch: Touch,
        flaw: Flaw,
        launch: DirectiveRun | None,
        is_conditional: bool,
    ) -> None:
        buffer = touch.access.pointer.buffer
        fault = _of_flaw(buffer, touch, flaw, launch)
        stale = list(_stale_accesses(state, touch, flaw, fault.mistake))
        site = site_of(touch.access)
        self.all.append(Observation(buffer, site, fault, is_conditional, stale, flaw.mapped))

    def faults(self) -> list[tuple[Buffer, MappingFault]]:
        """An access that may not happen counts only if it is wrong wherever it could."""
        right = {(each.buffer, each.site) for each in self.all if each.fault is None}
        found = [
            (each, each.fault)
            for each in self.all
            if each.fault and not (each.is_conditional and (each.buffer, each.site) in right)
        ]
        broken = {each.buffer for each, fault in found if fault.mistake in _FINAL}
        causes: dict[object, list[Observation]] = {}
        for each, fault in found:
            if each.buffer not in broken:
                causes.setdefault((each.buffer, *_cause(fault)), []).append(each)
            elif fault.mistake in _FINAL:
                causes.setdefault(each.buffer, []).append(each)
        return [(same[0].buffer, self._summary(same)) for same in causes.values()]

    def _summary(self, same: Sequence[Observation]) -> MappingFault:
        """The first fault of one cause, with what it takes to mend the later ones too."""
        first, *later = (each.fault for each in same if each.fault)
        ledger, item = self._ledger, first.mapped
        first = replace(first, memory=ledger.name_of(same[0].buffer) or str(first.access))
        if first.mistake in _FINAL:
            kernels = {f.kernel: f for f in reversed(later) if f.mistake is first.mistake}
            others = [fault for kernel, fault in kernels.items() if kernel != first.kernel]
            return replace(first, others=tuple(reversed(others)))
        if item:
            mistakes = {fault.mistake for fault in (first, *later)}
            is_unset = not mistakes.isdisjoint((Mistake.NOT_COPIED_IN, Mistake.COPIED_BACK_UNSET))
            is_result = item.copies_out and ledger.may_be_written(item)
            first = replace(
                first,
                needs_copy_in=is_unset or not ledger.is_overwritten(item),
                needs_copy_out=is_result or Mistake.NOT_COPIED_BACK in mistakes,
            )
        return replace(first, updates=self._updates(same))

    def _updates(self, same: Sequence[Observation]) -> tuple[MissingUpdate, ...]:
        """One for each write that is missed. The first read that misses it stands for the rest."""
        updates: dict[object, MissingUpdate] = {}
        for each in same:
            for access, write in each.stale:
                if site_of(write) not in updates:
                    updates[site_of(write)] = self.updates.missing(access, each.mapped)
        for write in self.updates.missed_writes(same[0].buffer) if updates else ():
            updates.setdefault(site_of(write), self.updates.missing(write, same[0].mapped))
        return tuple(dict.fromkeys(updates.values()))


def _cause(fault: MappingFault) -> tuple[MapItem | Frame | None, MapItem | None]:
    """An `exit data` that copies nothing back is a mistake apart from those of its `enter data`."""
    has_own_end = fault.mistake is Mistake.NOT_COPIED_BACK and fault.ended != fault.mapped
    return fault.mapped or fault.kernel, fault.ended if has_own_end else None


def frames_of(spot: Spot) -> Frames:
    return tuple(frame for each in spot.chain() if (frame := each.frame()))


def plain(use: ItemUse | None) -> MapItem | None:
    return use.plain() if use else None


def of_access(mistake: Mistake, access: TracedAccess, launch: DirectiveRun | None) -> MappingFault:
    kernel = launch.directive if launch else None
    return MappingFault(mistake, frames_of(access.spot), access.is_write, kernel)


def _of_flaw(buffer: Buffer, touch: Touch, flaw: Flaw, launch: DirectiveRun | None) -> MappingFault:
    mistake = _mistake(flaw, launch)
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
        is_variable=flaw.mapped is not None and _is_variable(buffer, flaw.mapped),
    )


def _is_variable(buffer: Buffer, mapped: ItemUse) -> bool:
    if ":" not in mapped.entry.name:
        return True
    is_in_scope = (
        buffer.storage is Storage.GLOBAL or buffer in mapped.offload.spot.activation.locals
    )
    return is_in_scope and buffer.name.endswith(mapped.plain().variable)


def _stale_accesses(
    state: BufferState, touch: Touch, flaw: Flaw, mistake: Mistake
) -> Iterator[StaleAccess]:
    if mistake is Mistake.STALE_ON_HOST and flaw.write:
        yield StaleAccess(touch.access, flaw.write)
    elif mistake in (Mistake.STALE_ON_DEVICE, Mistake.OVERWRITTEN):
        for each in state.on_device if flaw in state.on_device else state.on_host:
            is_missed = each.damage is Damage.MISSES_HOST_WRITE
            if each.write and is_missed and may_overlap(each.footprint, touch.footprint):
                yield StaleAccess(each.write, each.write)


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
