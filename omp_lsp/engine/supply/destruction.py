"""Finds the functions that a file's own passes destroy."""

from omp_lsp.engine.compiling import compiles
from omp_lsp.engine.compiling.component import Member
from omp_lsp.engine.run import Run
from omp_lsp.ir import bitcode
from omp_lsp.ir.markers import with_markers
from omp_lsp.ir.summary import Destroyed
from omp_lsp.toolchain import frontend
from omp_lsp.toolchain.cache import key


def destroyed_in(run: Run, member: Member, symbols: frozenset[str]) -> tuple[Destroyed, ...]:
    """`symbols` are the functions whose calls to the runtime are in question."""

    def find() -> tuple[Destroyed, ...]:
        run.control.progress("Optimizing", 0, 0)
        plan = member.job.plan
        with run.shared.processes.scratch() as folder:
            raw = folder / "raw.bc"
            raw.write_bytes(compiles.raw_bitcode(run, member.job, member.compiled))
            # llvmlite writes bitcode that an older clang cannot read, so the edit is to text.
            path = frontend.generate(run.tools, plan, raw, "-emit-llvm", folder / "marked.ll")
            text = with_markers(path.read_text(errors="surrogateescape"), symbols)
            path.write_text(text, errors="surrogateescape")
            output, _ = frontend.optimize(run.tools, plan, path, member.job.unit.source.name)
            found = run.read_ir(plan, bitcode.read_destroyed, output)
            if not found or not member.compiled.module.kernels:
                return found
            # A marker can change what becomes of a kernel, so the file's true code must agree.
            output.write_bytes(compiles.optimized_bitcode(run, member.job, member.compiled))
            lost = run.read_ir(plan, bitcode.read_lost_code, output)
            return tuple(each for each in found if each.symbol in lost)

    return run.tools.cache.remember(key(member.compiled.key, "destroyed", sorted(symbols)), find)
