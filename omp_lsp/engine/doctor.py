"""What is installed, what it can do, and how to add the rest."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from omp_lsp.engine.compiling.targets import Planner
from omp_lsp.engine.run import Run
from omp_lsp.ir import bitcode
from omp_lsp.model import Checkup, Language, Spelling, Unit, UserError
from omp_lsp.toolchain import gpu, loading
from omp_lsp.toolchain.compiler import INSTALL, Compiler, honoured_spellings, installed, probe
from omp_lsp.toolchain.frontend import Frontend
from omp_lsp.toolchain.link import can_link
from omp_lsp.toolchain.plan import make_plan

_ARCHS = ("sm_80", "gfx90a")
_KERNEL = "void f(int *a) {\n#pragma omp target map(a[0:1])\n  a[0] = 1;\n}\n"
_SPELLED = {
    Spelling.STANDARD: "`[[omp::assume]]`",
    Spelling.GNU: "`__attribute__((assume))`",
    Spelling.PRAGMA: "`#pragma omp begin assumes`",
}


def checkups(run: Run) -> Iterator[Checkup]:
    settings = run.snapshot.settings
    archs = settings.arch or _ARCHS
    chosen = None
    try:
        gpu.vendor_of(archs[0])
        chosen = (
            probe(run.tools, settings.compiler)
            if settings.compiler
            else Planner(run).best(archs[0])
        )
        yield Checkup(
            "Compiler", True, f"`check` uses {chosen.command}, unless a build names another"
        )
    except UserError as error:
        yield Checkup("Compiler", False, error.message.partition(";")[0], INSTALL, essential=True)
    seen = set()
    for name in [*([chosen.command] if chosen else []), *installed()]:
        try:
            compiler = probe(run.tools, name)
            if compiler.binary not in seen:
                seen.add(compiler.binary)
                for checkup in _of_compiler(run, compiler, archs):
                    yield replace(checkup, essential=checkup.essential and compiler == chosen)
        except UserError as error:
            yield Checkup(name, False, error.message.partition(";")[0])
    yield from _of_vendors(run, chosen)
    yield Checkup("Cache", True, str(run.tools.cache.folder))


def _of_compiler(run: Run, compiler: Compiler, archs: tuple[str, ...]) -> Iterator[Checkup]:
    section, major = f"{compiler.name} (clang {compiler.version})", compiler.major
    package = f"sudo apt-get install libomp-{major}-dev"
    # Debian ships no device runtime from 20 on.
    way, remedy = "its package replaces any other `libomp-N-dev`", package
    if major >= 20:
        way, remedy = "`--compiler clang-19` has one", INSTALL
    for index, arch in enumerate(archs):
        try:
            _try_kernel(run, compiler, arch)
        except UserError as error:
            yield Checkup(section, False, f"{arch}: {error.message}", essential=index == 0)
            continue
        if runtime := gpu.device_runtime(compiler, arch, run.snapshot.settings.flags):
            yield Checkup(section, True, f"{arch}: compiles kernels, with the runtime {runtime}")
        else:
            detail = f"{arch}: compiles kernels, but has no device runtime, so state machines, "
            detail += "OMP132 and OMP133 are predicted, and no binary can be built"
            yield Checkup(section, False, f"{detail}; {way}", remedy)
    if can_link(compiler):
        yield Checkup(section, True, "links device code with LTO (`llvm-link`, `opt`)")
    else:
        detail = "has no `llvm-link` and `opt`, so verdicts under device LTO are predicted"
        yield Checkup(section, False, detail, f"sudo apt-get install llvm-{major}")
    if not compiler.tool("ld.lld"):
        detail = "has no `ld.lld`, so no AMD binary can be built"
        yield Checkup(section, False, detail, f"sudo apt-get install lld-{major}")
    if not gpu.omp_header(compiler):
        if lent := gpu.borrowed_omp_header():
            yield Checkup(section, True, f"has no `omp.h` of its own, and uses {lent}")
        else:
            yield Checkup(section, False, "has no `omp.h`", package)
    for language, word in ((Language.C, "C"), (Language.CXX, "C++")):
        honoured = honoured_spellings(run.tools, compiler, language)
        spelled = ", ".join(text for spelling, text in _SPELLED.items() if spelling in honoured)
        yield Checkup(section, bool(honoured), f"assumptions in {word}: {spelled or 'none'}")


def _try_kernel(run: Run, compiler: Compiler, arch: str) -> None:
    with run.shared.processes.scratch() as folder:
        source = folder / "probe.c"
        source.write_text(_KERNEL)
        unit = Unit(source, Path("/"), Language.C, ("-O2",), (arch,), lto=True)
        plan = make_plan(run.tools, compiler, unit, arch)
        compile_ = Frontend(run.tools, plan, source, folder)
        module = run.read_ir(plan, bitcode.read_module, compile_.device(compile_.host()))
    if not any(kernel.entry for kernel in module.kernels):
        raise UserError("makes no kernel that omp-lsp can read")


def _of_vendors(run: Run, compiler: Compiler | None) -> Iterator[Checkup]:
    flags = run.snapshot.settings.flags
    found = {name: gpu.cuda_tool(name, flags) for name in ("ptxas", "nvlink")}
    for name, path in (*found.items(), ("libdevice", gpu.cuda_folder(flags))):
        missing = f"no `{name}`: `check` works without it, and `build` "
        missing += "cannot link math functions" if name == "libdevice" else "writes only PTX"
        yield Checkup(
            "NVIDIA",
            path is not None,
            f"`{name}`: {path}" if path else missing,
            "" if path else gpu.INSTALL_NVIDIA,
        )
    if compiler:
        if obstacle := loading.obstacle(run.tools, compiler, flags):
            yield Checkup("NVIDIA", False, obstacle)
        unit = Unit(Path("/probe.c"), Path("/"), Language.C, ("-O2",), _ARCHS[1:], lto=True)
        try:
            has_math = make_plan(run.tools, compiler, unit, _ARCHS[1]).has_math_library
        except UserError:
            return
        missing = "no ROCm device libraries: `build` cannot link math functions"
        detail = "the ROCm device libraries are there" if has_math else missing
        yield Checkup("AMD", has_math, detail, "" if has_math else gpu.INSTALL_ROCM)
