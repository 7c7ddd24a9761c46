"""The host's passes, which run only for the remarks that no device code gets."""

from collections.abc import Sequence

from omp_lsp.engine.component import Member
from omp_lsp.engine.examine import member_file
from omp_lsp.engine.programs import Failure, Image
from omp_lsp.engine.run import Run
from omp_lsp.ir import bitcode
from omp_lsp.ir.summary import Remark
from omp_lsp.model import UserError
from omp_lsp.rules import relayed
from omp_lsp.rules.sources import Sources
from omp_lsp.toolchain import frontend
from omp_lsp.toolchain.cache import key


def collect_remarks(run: Run, images: Sequence[Image]) -> None:
    """Fill in each image's `on_host`."""
    if relayed.ON_HOST.isdisjoint(run.snapshot.settings.select):
        return
    for image in images:
        results = run.each("Optimizing for the host", image.members, lambda m: _remarks(run, m))
        for member, result in zip(image.members, results, strict=True):
            if isinstance(result, UserError):
                image.failures.append(Failure(result, image.arch, member.job.unit, member.job))
            else:
                sources = Sources(run.texts.text, run.texts.resolve, [member_file(run, member)])
                image.on_host += relayed.from_host(sources, result)


def _remarks(run: Run, member: Member) -> tuple[Remark, ...]:
    def make() -> tuple[Remark, ...]:
        job = member.job
        with run.shared.processes.scratch() as folder:
            compile_ = frontend.Frontend(run.tools, job.plan, job.unit.source, folder)
            record = frontend.optimize_host(compile_)
            return run.in_worker(bitcode.read_remarks, record, with_folders=True)

    return run.tools.cache.remember(key(member.compiled.key, "host remarks"), make)
