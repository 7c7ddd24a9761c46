"""Which of a program's files with no offload directive need no compile."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from omp_lsp.engine.compiling.inputs import fingerprint, read_inputs
from omp_lsp.engine.compiling.targets import Job
from omp_lsp.engine.run import Run
from omp_lsp.model.patterns import lazy
from omp_lsp.toolchain.cache import key
from omp_lsp.toolchain.frontend import headers_read
from omp_lsp.toolchain.plan import Plan

_FEW = 32
_FOR_EACH_THAT_OFFLOADS = 4
_DIRECTIVE = lazy(rb"\bomp\s+(?:begin\s+)?(?:declare\s+)?target\b")


def spared(run: Run, jobs: Sequence[Job]) -> set[Path]:
    """A few are compiled all the same, as the data checks follow the host's calls through them."""
    by_plan: dict[str, list[Job]] = {}
    for job in (job for job in jobs if not job.unit.offloads):
        by_plan.setdefault(job.plan.key, []).append(job)
    plain = sum(map(len, by_plan.values()))
    if plain <= max(_FEW, _FOR_EACH_THAT_OFFLOADS * (len(jobs) - plain)):
        return set()
    found: set[Path] = set()
    for own in by_plan.values():
        headers = {name for job in own for name in job.unit.system_headers}
        if not _may_offload(run, own[0].plan, headers):
            found.update(job.unit.source for job in own)
    return found


def _may_offload(run: Run, plan: Plan, headers: Iterable[str]) -> bool:
    """Whether a library in the compiler's own folders, which no scan has read, has a directive."""
    cache, names = run.tools.cache, sorted(headers)
    name = key("libraries", plan.key, names)
    inputs, was, answer = cache.get(name) or (None, "", False)
    if inputs is None or fingerprint(run, plan, inputs) != was:
        read = headers_read(run.tools, plan, names)
        inputs = read_inputs(run, plan, read or ())
        answer = read is None or any(_DIRECTIVE.search(run.files.read(p) or b"") for p in read)
        cache.put(name, (inputs, fingerprint(run, plan, inputs), answer))
    return bool(answer)
