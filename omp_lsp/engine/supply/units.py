"""Supplies the facts of one unit."""

from dataclasses import dataclass

from omp_lsp.engine.compiling.component import Member
from omp_lsp.engine.compiling.host_code import host_code, host_job
from omp_lsp.engine.compiling.images import Image
from omp_lsp.engine.run import Run
from omp_lsp.engine.supply.store import FactStore, supplies
from omp_lsp.facts.programs import HOST_IR, HOST_REMARKS, UNIT_SOURCES, HostCode
from omp_lsp.facts.sources import SourceFile, Sources
from omp_lsp.ir import bitcode
from omp_lsp.ir.summary import Remark
from omp_lsp.model import Unit, UserError
from omp_lsp.toolchain import frontend
from omp_lsp.toolchain.cache import key
from omp_lsp.toolchain.errors import CompileError


@dataclass(frozen=True, eq=False)
class UnitStore(FactStore):
    image: Image
    unit: Unit
    member: Member | None
    """None for a unit that was not compiled for the device."""

    @supplies(UNIT_SOURCES)
    def _sources(self, run: Run) -> Sources:
        alone = SourceFile(self.unit.source, self.unit.language, (self.unit.source,))
        return run.texts.sources([self.member.file(run) if self.member else alone])

    @supplies(HOST_IR)
    def _host_ir(self, run: Run) -> HostCode | None:
        image = self.image
        if not image.members:
            return None
        try:
            job = host_job(run, image.members[0].job.plan, image.program, self.unit)
            return host_code(run, job)
        except UserError as error:
            # A file that the build gives to another compiler need not compile with this one.
            if isinstance(error, CompileError) or not self.member:
                return None
            raise

    @supplies(HOST_REMARKS)
    def _host_remarks(self, run: Run) -> tuple[Remark, ...]:
        if (member := self.member) is None:
            return ()

        def optimize() -> tuple[Remark, ...]:
            with run.shared.processes.scratch() as folder:
                compile_ = frontend.Frontend(run.tools, member.job.plan, self.unit.source, folder)
                record = frontend.optimize_host(compile_)
                return run.in_worker(bitcode.read_remarks, record, with_folders=True)

        return run.tools.cache.remember(key(member.compiled.key, "host remarks"), optimize)
