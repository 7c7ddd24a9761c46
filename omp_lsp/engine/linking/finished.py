"""A component's device code after the last pass, which alone shows what the optimizer leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from omp_lsp.analysis.references import Finished
from omp_lsp.engine.compiling import compiles
from omp_lsp.engine.compiling.component import Component, Member
from omp_lsp.engine.compiling.images import Image
from omp_lsp.engine.linking import links
from omp_lsp.engine.linking.passes import file_passes
from omp_lsp.engine.linking.schedule import LINK_BATCH
from omp_lsp.engine.run import Run
from omp_lsp.ir import bitcode
from omp_lsp.ir.summary import Demands
from omp_lsp.toolchain.cache import key
from omp_lsp.toolchain.gpu import Vendor


@dataclass(frozen=True)
class FinishedCode:
    """Nothing is compiled until `summary` or `bitcode` is asked for."""

    run: Run
    image: Image
    component: Component

    @cached_property
    def pieces(self) -> list[Sequence[Member]]:
        """The members of each piece that becomes machine code by itself."""
        own = self.component.members
        joined = [member for member in own if member.job.plan.lto and self.image.can_link]
        apart: list[Sequence[Member]] = [[m] for m in own if not (joined and m.job.plan.lto)]
        whole = [member for member in self.image.in_link if member.compiled.has_device_code]
        if joined and file_passes(self.run, self.component).needs_link and len(whole) <= LINK_BATCH:
            joined = whole  # The link that settles the verdicts serves here too.
        return [joined, *apart] if joined else apart

    @property
    def predicted(self) -> bool:
        return bool(self.component.in_link) and not self.image.can_link

    @cached_property
    def key(self) -> str:
        return key("finished", [self.piece_key(piece) for piece in self.pieces])

    def piece_key(self, piece: Sequence[Member]) -> str:
        if self._is_linked(piece):
            return links.link_of(self.image, piece).key
        return piece[0].compiled.key

    def bitcode(self, piece: Sequence[Member]) -> bytes:
        inputs = (compiles.optimized_bitcode(self.run, m.job, m.compiled) for m in piece)
        if self._is_linked(piece):
            return links.linked_bitcode(self.run, links.link_of(self.image, piece), inputs)
        return next(inputs)

    def summary(self) -> Finished:
        def read() -> Finished:
            kernels = {kernel.function.symbol for kernel in self.component.world.kernels}
            amd = self.component.plan.vendor is Vendor.AMD and not self.predicted
            return Finished([self._read(p) for p in self.pieces], kernels.__contains__, amd)

        return self.component.remember("finished", self.key, read)

    def _is_linked(self, piece: Sequence[Member]) -> bool:
        return piece[0].job.plan.lto and self.image.can_link

    def _read(self, piece: Sequence[Member]) -> Demands:
        def read() -> Demands:
            self.run.control.progress("Linking", 0, 0)
            plan = piece[0].job.plan
            return self.run.read_bitcode(plan, bitcode.read_finished, self.bitcode(piece))

        return self.run.tools.cache.remember(key(self.piece_key(piece), "demands"), read)
