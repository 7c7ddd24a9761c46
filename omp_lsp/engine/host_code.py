"""The IR that a unit's compile makes for the host, which few questions need."""

from dataclasses import dataclass, replace

from omp_lsp.engine.inputs import inputs_of, key_of
from omp_lsp.engine.run import Run
from omp_lsp.engine.targets import Job, Planner
from omp_lsp.ir import bitcode
from omp_lsp.ir.summary import Module
from omp_lsp.model import Unit
from omp_lsp.toolchain.cache import key
from omp_lsp.toolchain.frontend import Frontend
from omp_lsp.toolchain.plan import Plan

_OFFLOAD_FLAGS = ("-fopenmp-targets=", "--offload-")


@dataclass(frozen=True, slots=True)
class HostCode:
    key: str
    module: Module
    """The front end's IR."""
    bitcode: bytes


def host_only_job(run: Run, like: Plan, unit: Unit) -> Job:
    """The job of one of `Program.host_units`, with the compiler of the program's device code."""
    plan = Planner(run).job(like.compiler, unit, like.arch).plan
    dropped = _OFFLOAD_FLAGS if unit.openmp else (*_OFFLOAD_FLAGS, "-fopenmp")
    words = tuple(word for word in plan.host if not word.startswith(dropped))
    return Job(unit, replace(plan, host=words, key=key(plan.key, dropped)))


def host_code(run: Run, job: Job) -> HostCode:
    """Raises `UserError` if the unit does not compile."""
    cache, source = run.tools.cache, str(job.unit.source)
    manifest = key("host inputs", job.plan.key, source, run.files.digest(source))
    if inputs := cache.get(manifest):
        known: HostCode | None = cache.get(key(key_of(run, job, inputs), "host"))
        if known:
            return known
    with run.shared.processes.scratch() as folder:
        compile_ = Frontend(run.tools, job.plan, job.unit.source, folder)
        # Asking for remarks makes clang track locations.
        path = compile_.host(["-Rpass=openmp-opt"])
        module = run.read_ir(job.plan, bitcode.read_module, path, True)
        inputs, _ = inputs_of(run, job, list(compile_.dependencies), module)
        code = HostCode(key(key_of(run, job, inputs), "host"), module, path.read_bytes())
    if run.files.held_still((*inputs.own, *inputs.system)):
        cache.put(code.key, code)
        cache.put(manifest, inputs)
    return code
