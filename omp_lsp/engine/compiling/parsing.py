"""The two front-end runs of a unit, with the shortcuts that leave their result the same."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from omp_lsp.engine.compiling.targets import Job
from omp_lsp.engine.run import Run
from omp_lsp.ir import bitcode
from omp_lsp.ir.names import KERNEL_PREFIX
from omp_lsp.toolchain import preamble
from omp_lsp.toolchain.frontend import Frontend
from omp_lsp.toolchain.preamble import Headers

_FEW = 4
"""Up to so many compiles of edited text each prepare for the edits that will follow."""


class Shortcuts(NamedTuple):
    headers: Headers = ()
    """To take from a preamble."""
    overlap: bool = False
    """Run the device's front end beside the host's, betting that no kernel came, went or moved."""


def shortcuts(run: Run, jobs: Mapping[int, Job]) -> dict[int, Shortcuts]:
    preambles = run.shared.preambles
    leading = {
        n: preamble.leading_headers(run.files, j.plan, j.unit.source) for n, j in jobs.items()
    }
    editing = bool(run.snapshot.buffers) and len(jobs) <= _FEW
    chosen = {n: h for n, h in leading.items() if editing or preambles.has(jobs[n].plan, h)}
    chosen |= preamble.shared_prefixes(
        {n: (jobs[n].plan.key, h) for n, h in leading.items() if n not in chosen}
    )
    plans = {job.plan.key: job.plan for job in jobs.values()}
    wanted = dict.fromkeys((jobs[n].plan.key, h) for n, h in chosen.items() if h)
    fresh = [(plans[name], h) for name, h in wanted if not preambles.has(plans[name], h)]
    # Left to the first compiles, the two sides would be built one after the other.
    sides = [(*each, side) for each in fresh[:_FEW] for side in ("host", "device")]
    run.each("Precompiling headers", sides, lambda each: preambles.get(run.tools, *each))
    overlap = editing and len(jobs) < run.jobs
    return {n: Shortcuts(chosen.get(n, ()), overlap) for n in jobs}


def parse(run: Run, job: Job, compile_: Frontend, shortcuts: Shortcuts) -> Path | None:
    """The device's bitcode; None for a file with nothing for the device."""

    def flags(side: str) -> Sequence[str]:
        if not shortcuts.headers:
            return ()
        ready = run.shared.preambles.get(run.tools, job.plan, shortcuts.headers, side)
        compile_.dependencies.update(dict.fromkeys(ready.dependencies if ready.flags else ()))
        return ready.flags

    if shortcuts.overlap and job.unit.offloads:
        return _overlapped(run, job, compile_, flags("host"), flags("device"))
    host = compile_.host(flags("host"))
    if not job.unit.offloads and KERNEL_PREFIX.encode() not in host.read_bytes():
        return None
    return compile_.device(host, flags("device"))


def _overlapped(
    run: Run, job: Job, compile_: Frontend, host_flags: Sequence[str], flags: Sequence[str]
) -> Path:
    name = (job.plan.key, job.unit.source)
    expected, data = run.shared.hosts.get(name) or (None, b"")
    with ThreadPoolExecutor(1) as pool:
        if data:
            fork, earlier = compile_.fork(), compile_.folder / "earlier.bc"
            earlier.write_bytes(data)
            bet = pool.submit(fork.device, earlier, flags)
        host = compile_.host(host_flags)
        entries = run.read_ir(job.plan, bitcode.read_offload_entries, host)
        run.shared.hosts.put(name, (entries, host.read_bytes()))
        if entries != expected or bet.exception():
            return compile_.device(host, flags)
    compile_.adopt(fork)
    return bet.result()
