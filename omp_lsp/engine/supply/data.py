"""Runs the data checks on a program. Each file's listing is cached, and so is their outcome."""

import re
from dataclasses import replace
from typing import NamedTuple

from omp_lsp.analysis.data import check_data
from omp_lsp.analysis.data.results import DataReport
from omp_lsp.engine.compiling.compiles import host_bitcode
from omp_lsp.engine.compiling.component import Member
from omp_lsp.engine.compiling.host_code import host_code, host_job
from omp_lsp.engine.compiling.images import Image
from omp_lsp.engine.compiling.targets import Job
from omp_lsp.engine.run import Run
from omp_lsp.facts.data import ProgramData
from omp_lsp.facts.sources import SourceFile
from omp_lsp.ir import bitcode
from omp_lsp.ir.listing.simplify import HostListing
from omp_lsp.model import Unit, UserError
from omp_lsp.source.lexing.lexer import lex
from omp_lsp.toolchain.cache import key
from omp_lsp.toolchain.frontend import Frontend

_FEW_HOST_FILES = 4
"""Files with no device code are compiled for us if no more than this, or than the others."""
_NO_HOST_KERNELS = "-fopenmp-offload-mandatory"
_DEVICE_ONLY = re.compile(
    rb"\b(?:__NVPTX__|__AMDGCN__|__AMDGPU__|__CUDA_ARCH__|__SPIRV__|metadirective|device_type"
    rb"|declare\s+variant|omp_(?:pteam|cgroup|thread)_mem_alloc|groupprivate|address_space)\b"
)


class _ProgramFile(NamedTuple):
    """One file of the program."""

    key: str
    job: Job
    file: SourceFile
    bitcode: bytes | None = None
    """Of a file that the build does not offload."""


def program_data(run: Run, image: Image) -> ProgramData:
    members = image.members
    if image.failures or not any(member.compiled.module.kernels for member in members):
        return ProgramData(DataReport(), run.texts.sources(()))
    parts = [_ProgramFile(m.compiled.key, m.job, m.file(run)) for m in members]
    compiled, program = {member.job.unit for member in members}, image.program
    others = [unit for unit in (*program.units, *program.host_units) if unit not in compiled]
    if len(others) <= max(len(members), _FEW_HOST_FILES):
        found = run.each("", others, lambda unit: _host_part(run, image, members[0], unit))
        parts += (part for part in found if not isinstance(part, UserError))

    def check() -> DataReport:
        listings = list(run.all("Checking the data", parts, lambda part: _listing(run, part)))
        two_sided = [
            n for n, part in enumerate(parts) if any(map(_DEVICE_ONLY.search, _code(run, part)))
        ]
        return run.in_worker_long(check_data, listings, two_sided)

    report = run.tools.cache.remember(key("data checks", [part.key for part in parts]), check)
    return ProgramData(report, run.texts.sources(part.file for part in parts))


def _host_part(run: Run, image: Image, like: Member, unit: Unit) -> _ProgramFile:
    job = host_job(run, like.job.plan, image.program, unit)
    code = host_code(run, job)
    return _ProgramFile(
        code.key, job, SourceFile(unit.source, unit.language, code.files), code.bitcode
    )


def _listing(run: Run, part: _ProgramFile) -> HostListing:
    plan, cache = part.job.plan, run.tools.cache

    def read() -> HostListing:
        data = part.bitcode or (_NO_HOST_KERNELS not in plan.host and host_bitcode(run, part.key))
        if data:
            return run.read_bitcode(plan, bitcode.read_listing, data)
        whole = replace(plan, host=tuple(word for word in plan.host if word != _NO_HOST_KERNELS))
        with run.shared.processes.scratch() as folder:
            path = Frontend(run.tools, whole, part.job.unit.source, folder).host()
            return run.read_ir(plan, bitcode.read_listing, path)

    return cache.remember(key(part.key, "listing"), read)


def _code(run: Run, part: _ProgramFile) -> list[bytes]:
    return [lex(run.texts.text(path).data).code for path in part.file.files]
